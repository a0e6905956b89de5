find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  src/call.cpp
  src/fused.cpp
  src/gradient.cpp
  src/key.cpp
  src/module.cpp
  src/numpy_arrays.cpp
  src/operator.cpp
  src/order.cpp
  src/primitives.cpp
  src/program.cpp
  src/tensors.cpp
  src/trace.cpp
  src/watch.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE restride_static restride_warnings Python::NumPy)
# Only the init symbol is exported, so another copy of the library in the process cannot clash.
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")

install(TARGETS _core LIBRARY DESTINATION restride COMPONENT python EXCLUDE_FROM_ALL)

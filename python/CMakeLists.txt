find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  src/arrays/call.cpp
  src/arrays/key.cpp
  src/arrays/numpy_arrays.cpp
  src/arrays/storage_pool.cpp
  src/arrays/tensors.cpp
  src/arrays/ufuncs.cpp
  src/calls/forecast.cpp
  src/calls/fused.cpp
  src/calls/fused_call.cpp
  src/calls/lazy_arguments.cpp
  src/calls/operator.cpp
  src/module.cpp
  src/record/apply.cpp
  src/record/array_type.cpp
  src/record/escapes.cpp
  src/record/evaluate.cpp
  src/record/hand_over.cpp
  src/record/lazy_objects.cpp
  src/record/node.cpp
  src/record/numbers.cpp
  src/record/operands.cpp
  src/record/operation.cpp
  src/record/protocols.cpp
  src/record/recording.cpp
  src/record/run.cpp
  src/record/shuffles.cpp
  src/record/spelling.cpp
  src/record/subgraph.cpp
  src/record/temporaries.cpp
  src/record/write.cpp
  src/trace/arithmetic.cpp
  src/trace/gradient.cpp
  src/trace/memory_order.cpp
  src/trace/placement.cpp
  src/trace/primitives.cpp
  src/trace/program.cpp
  src/trace/recipe.cpp
  src/trace/remarks.cpp
  src/trace/selection.cpp
  src/trace/trace.cpp)
target_include_directories(_core PRIVATE src ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE restride_static restride_warnings Python::NumPy)
# Only the init symbol is exported, so another copy of the library in the process cannot clash.
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")

install(TARGETS _core LIBRARY DESTINATION restride COMPONENT python EXCLUDE_FROM_ALL)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The kernels' code and the host's part, compiled again under the sanitizers. It needs no nvcc.
add_executable(cuda_tests
  cases.cpp device_switch_test.cpp edge_test.cpp emulator.cpp random_test.cpp traffic_test.cpp)
target_link_libraries(cuda_tests PRIVATE
  restride_cuda_host restride_test_support restride_warnings GTest::gtest_main)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(cuda_tests PRIVATE ${sanitizers} -O0)
set_source_files_properties(emulator.cpp PROPERTIES COMPILE_OPTIONS -O1)
target_link_options(cuda_tests PRIVATE ${sanitizers})

add_test(NAME cuda COMMAND cuda_tests --gtest_brief=1 --gtest_filter=-Slow*)
add_test(NAME cuda_slow COMMAND cuda_tests --gtest_brief=1 --gtest_filter=Slow*)
set_tests_properties(cuda_slow PROPERTIES LABELS slow)

if(restride_cuda_enabled)
  add_executable(print_launches print_launches.cpp)
  target_link_libraries(print_launches PRIVATE restride_static restride_warnings)
  target_compile_options(print_launches PRIVATE -O0)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME cuda_kernels COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_kernels.py
    ${CMAKE_CUDA_COMPILER} $<TARGET_FILE:restride_cuda_kernel> $<TARGET_FILE:print_launches>)
  set_tests_properties(cuda_kernels PROPERTIES SKIP_RETURN_CODE 77)
endif()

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

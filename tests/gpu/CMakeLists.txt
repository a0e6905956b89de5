# It needs no test framework, which a GPU machine may lack.
add_executable(device_fuzzer device_fuzzer.cpp ../cuda/cases.cpp)
target_link_libraries(device_fuzzer PRIVATE
  restride_test_support restride_warnings CUDA::cudart_static)

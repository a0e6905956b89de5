find_package(GTest REQUIRED)

add_subdirectory(support)

add_executable(restride_tests
  api/argument_test.cpp
  api/arithmetic_test.cpp
  api/cast_test.cpp
  api/derivative_test.cpp
  api/error_test.cpp
  api/float4_test.cpp
  api/gather_test.cpp
  api/operator_test.cpp
  api/overlap_test.cpp
  api/plan_test.cpp
  api/ragged_test.cpp
  api/random_test.cpp
  api/view_test.cpp
  cpu/formula_test.cpp
  cpu/kernel_test.cpp
  cpu/schedule_test.cpp
  cpu/sum_test.cpp
  cpu/trials_test.cpp
  fuzz/api_fuzzer.cpp
  map/algebra_test.cpp
  runtime/runtime_test.cpp)
target_link_libraries(restride_tests PRIVATE
  restride_test_support restride_warnings GTest::gtest_main)
# Test bodies spend their time in the library and the reference, and take long to optimise.
target_compile_options(restride_tests PRIVATE -O0)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set_source_files_properties(runtime/runtime_test.cpp PROPERTIES
    COMPILE_DEFINITIONS RESTRIDE_TEST_EMULATED)
endif()
# So that plan_test.cpp can count the library's allocations.
target_link_options(restride_tests PRIVATE
  LINKER:--wrap=_Znwm,--wrap=_Znam,--wrap=aligned_alloc,--wrap=malloc,--wrap=mmap)

# add_suites(name filter [VARIABLE=value...])
function(add_suites name filter)
  add_test(NAME ${name} COMMAND restride_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RESTRIDE_POISON=1;${ARGN}")
endfunction()

add_suites(unit "-Kernel*:Concurrency*:Slow*")
add_suites(concurrency "Concurrency*")
add_suites(slow "Slow*")
set_tests_properties(slow PROPERTIES LABELS slow)

# The suites whose names start with Kernel run on each set of kernels, with other cases each time.
add_suites(kernels "Kernel*")
add_suites(kernels_streaming "Kernel*" RESTRIDE_TEST_SEED=1000000 RESTRIDE_STREAM_BYTES=0)
# On a CPU with AVX-512, the other suites leave only some formulas and shuffles to AVX2.
add_suites(kernels_avx2 "Kernel*" RESTRIDE_TEST_SEED=4000000 RESTRIDE_ISA=avx2)
add_suites(kernels_portable "Kernel*" RESTRIDE_TEST_SEED=2000000 RESTRIDE_ISA=portable)
add_suites(kernels_portable_streaming "Kernel*"
  RESTRIDE_TEST_SEED=3000000 RESTRIDE_ISA=portable RESTRIDE_STREAM_BYTES=0)

include(examples.cmake)
include(docs.cmake)
add_subdirectory(cuda)
if(restride_cuda_enabled)
  add_subdirectory(gpu EXCLUDE_FROM_ALL)
endif()

if(RESTRIDE_FUZZ)
  add_executable(api_fuzzer fuzz/api_fuzzer.cpp)
  target_link_libraries(api_fuzzer PRIVATE restride_test_support restride_warnings)
  target_link_options(api_fuzzer PRIVATE -fsanitize=fuzzer)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  find_package(benchmark REQUIRED)
  add_executable(overheads EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/benchmarks/overheads.cpp)
  target_link_libraries(overheads PRIVATE
    restride::restride restride_warnings benchmark::benchmark_main)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/tools/ascend_model ${PROJECT_BINARY_DIR}/tools/ascend_model)
add_subdirectory(ascend)
add_subdirectory(ascend_model)

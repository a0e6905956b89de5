add_library(restride_on_model STATIC on_model.cpp)
target_link_libraries(restride_on_model
  PUBLIC ascend_model restride_test_support PRIVATE restride_warnings)

foreach(arch 2201 3510)
  # The file that users give to the vendor's compiler, unchanged. That compiler defaults to C++11,
  # and clang can tell whether the file keeps to it.
  add_library(ascend_kernel_${arch} OBJECT ${PROJECT_SOURCE_DIR}/src/ascend/kernel.cpp)
  target_compile_definitions(ascend_kernel_${arch} PRIVATE
    __NPU_ARCH__=${arch} restride_kernel=restride_kernel_${arch})
  target_include_directories(ascend_kernel_${arch} SYSTEM PRIVATE
    $<TARGET_PROPERTY:ascend_model,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_options(ascend_kernel_${arch} PRIVATE
    -O1 $<$<CXX_COMPILER_ID:Clang>:-Wc++11-compat>)
  target_link_libraries(ascend_kernel_${arch} PRIVATE restride_warnings)
  target_link_libraries(restride_on_model PRIVATE ascend_kernel_${arch})
endforeach()

add_executable(ascend_tests backend_test.cpp fuzz_test.cpp)
target_link_libraries(ascend_tests PRIVATE restride_on_model restride_warnings GTest::gtest_main)
target_compile_options(ascend_tests PRIVATE -O0)
target_compile_definitions(ascend_tests PRIVATE
  RESTRIDE_KERNEL_SOURCE="${PROJECT_SOURCE_DIR}/src/ascend/kernel.cpp")
add_test(NAME ascend COMMAND ascend_tests --gtest_brief=1)

add_executable(ascend_example ${PROJECT_SOURCE_DIR}/examples/ascend_on_model.cpp)
target_compile_definitions(ascend_example PRIVATE restride_kernel=restride_kernel_2201)
target_compile_options(ascend_example PRIVATE -O0)
target_link_libraries(ascend_example PRIVATE
  restride::restride ascend_kernel_2201 ascend_model restride_warnings)
add_test(NAME ascend_example COMMAND ascend_example)
set_tests_properties(ascend_example PROPERTIES PASS_REGULAR_EXPRESSION "^-3 -4 1 2 -7 -8 5 6 \n$")

add_executable(ascend_counts EXCLUDE_FROM_ALL counts.cpp workloads.cpp)
target_link_libraries(ascend_counts PRIVATE restride_on_model restride_warnings)

# The reference, guarded memory and random cases. It needs no test framework.
add_library(restride_test_support STATIC
  case.cpp
  cell.cpp
  float4.cpp
  memory.cpp
  random_arguments.cpp
  random_case.cpp
  random_formula.cpp
  random_tensor.cpp
  reference.cpp
  tensor.cpp)
target_include_directories(restride_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(restride_test_support PUBLIC restride_static PRIVATE restride_warnings)
# The reference rounds each product before it is added.
target_compile_options(restride_test_support PRIVATE -ffp-contract=off)
# g++ 12 sees overlapping copies in `"literal" + std::string` where there are none.
target_compile_options(restride_test_support PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

add_library(benchmark_native MODULE copy_limit.cpp new_lengths.cpp plan_costs.cpp special_cases.cpp)
set_target_properties(benchmark_native PROPERTIES
  OUTPUT_NAME native PREFIX "" CXX_VISIBILITY_PRESET default)
target_link_libraries(benchmark_native PRIVATE restride restride_warnings -fopenmp)
target_compile_options(benchmark_native PRIVATE -fopenmp)

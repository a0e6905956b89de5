# The host's part, which needs nothing of CUDA's. The tests compile it even where there is no nvcc.
add_library(restride_cuda_host INTERFACE)
target_sources(restride_cuda_host INTERFACE
  backend.cpp box.cpp encode.cpp job.cpp operation.cpp schedule.cpp transfer.cpp)

if(NOT restride_cuda_enabled)
  return()
endif()

add_library(restride_cuda_kernel STATIC launch.cu)
target_include_directories(restride_cuda_kernel PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
# CMake before 3.25.2 would ignore a CUDA_STANDARD of 20.
target_compile_options(restride_cuda_kernel PRIVATE
  -std=c++20 --threads=0 --expt-relaxed-constexpr $<$<BOOL:${RESTRIDE_WERROR}>:--Werror=all-warnings>)
target_link_libraries(restride_cuda_kernel PRIVATE ${CMAKE_DL_LIBS})
# The static runtime looks for the driver only when it is first called.
set_target_properties(restride_cuda_kernel PROPERTIES
  CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)

target_link_libraries(restride_objects PRIVATE restride_cuda_host restride_cuda_kernel)
set_source_files_properties(../api/backends.cpp TARGET_DIRECTORY restride_objects PROPERTIES
  COMPILE_DEFINITIONS RESTRIDE_CUDA)

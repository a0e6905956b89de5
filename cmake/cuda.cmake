# Decides whether to build the CUDA back end, and sets restride_cuda_enabled.

set(cuda_default AUTO)
if(DEFINED ENV{RESTRIDE_CUDA})
  set(cuda_default $ENV{RESTRIDE_CUDA})
endif()
set(RESTRIDE_CUDA ${cuda_default} CACHE STRING "Build the CUDA back end: ON, OFF or AUTO")

# The first to allow kernel parameters of 32 KiB.
set(oldest_cuda 12.1)

if(RESTRIDE_CUDA AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Later GPUs compile the PTX of the last one.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()

set(restride_cuda_enabled OFF)
if(RESTRIDE_CUDA STREQUAL AUTO)
  if(NOT CMAKE_CROSSCOMPILING)
    find_package(CUDAToolkit ${oldest_cuda} QUIET)
  endif()
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(restride_cuda_enabled ON)
  endif()
elseif(RESTRIDE_CUDA)
  find_package(CUDAToolkit ${oldest_cuda} REQUIRED)
  set(restride_cuda_enabled ON)
endif()

message(STATUS "restride's CUDA back end: ${restride_cuda_enabled} (see RESTRIDE_CUDA)")
if(restride_cuda_enabled)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  enable_language(CUDA)
endif()

cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(restride VERSION ${version} LANGUAGES CXX)

option(RESTRIDE_PYTHON "Build the Python extension" OFF)
option(RESTRIDE_TESTS "Build the tests, examples and benchmarks" OFF)
option(RESTRIDE_FUZZ "With the tests, build the libFuzzer target" OFF)
option(RESTRIDE_GPU_CHECK "Without the other tests, build the one that needs a GPU" OFF)
option(RESTRIDE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# A project that includes restride keeps its own build type. If it has none, our code is still
# optimised: the kernels would be ten times slower otherwise.
add_compile_options($<$<CONFIG:>:-O3>)
add_compile_definitions($<$<CONFIG:>:NDEBUG>)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(restride_warnings INTERFACE)
target_compile_options(restride_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;$<$<BOOL:${RESTRIDE_WERROR}>:-Werror>>")

include(cmake/cuda.cmake)

add_subdirectory(src)
if(RESTRIDE_PYTHON)
  add_subdirectory(python)
  add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
endif()
if(RESTRIDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
elseif(RESTRIDE_GPU_CHECK)
  add_subdirectory(tests/support)
  add_subdirectory(tests/gpu)
endif()

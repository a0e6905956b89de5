# A user's project: it knows restride as an installed package, or fetches its source.
cmake_minimum_required(VERSION 3.25)
project(restride_user LANGUAGES CXX)

if(RESTRIDE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(restride SOURCE_DIR ${RESTRIDE_SOURCE})
  FetchContent_MakeAvailable(restride)
else()
  find_package(restride REQUIRED)
endif()
add_executable(rotate_half rotate_half.cpp)
target_link_libraries(rotate_half PRIVATE restride::restride)

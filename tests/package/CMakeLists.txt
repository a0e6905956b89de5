# A user's project: it knows restride only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(restride_user LANGUAGES CXX)

find_package(restride REQUIRED)
add_executable(rotate_half rotate_half.cpp)
target_link_libraries(rotate_half PRIVATE restride::restride)

# Builds and runs the C++ examples. One that finds a wrong result fails.

# add_example(name [library...])
function(add_example name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/examples/${name}.cpp)
  target_link_libraries(${name} PRIVATE restride::restride restride_warnings ${ARGN})
  add_test(NAME example_${name} COMMAND ${name})
endfunction()

add_example(fp4_slice)
add_example(ghost_cells)
add_example(heat_stencil)
add_example(rotate_half)
set_tests_properties(example_rotate_half PROPERTIES
  PASS_REGULAR_EXPRESSION "^-3 -4 1 2 -7 -8 5 6 \n$")

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  add_example(eigen_matrix Eigen3::Eigen)
else()
  message(STATUS "Eigen was not found, so its example is not built")
endif()

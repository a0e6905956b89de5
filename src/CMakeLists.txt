# Compiled once, for both the shared library and the static one.
add_library(restride_objects OBJECT
  api/ascend.cpp
  api/backends.cpp
  api/cache.cpp
  api/derivative.cpp
  api/front_end.cpp
  api/origins.cpp
  api/plan.cpp
  api/runtime.cpp
  api/view.cpp
  ascend/backend.cpp
  ascend/deal.cpp
  ascend/route.cpp
  ascend/share_loads.cpp
  ascend/tasks.cpp
  ascend/vector_program.cpp
  core/cell_ops.cpp
  core/constant.cpp
  core/dtype.cpp
  core/fail.cpp
  core/instruction.cpp
  core/layout.cpp
  core/release.cpp
  cpu/backend.cpp
  cpu/blocking/divide.cpp
  cpu/blocking/group_loops.cpp
  cpu/blocking/groups.cpp
  cpu/blocking/nibbles.cpp
  cpu/blocking/streaming.cpp
  cpu/blocking/sums.cpp
  cpu/blocking/tiles.cpp
  cpu/blocking/traffic.cpp
  cpu/formula/compile.cpp
  cpu/formula/regions.cpp
  cpu/formula/run.cpp
  cpu/formula/schedule.cpp
  cpu/kernel_set.cpp
  cpu/pass_copies.cpp
  cpu/run/groups.cpp
  cpu/run/moves.cpp
  cpu/run/nibbles.cpp
  cpu/run/sums.cpp
  cpu/run/trials.cpp
  cpu/select/block_builder.cpp
  cpu/select/choose.cpp
  cpu/select/clusters.cpp
  cpu/select/conversions.cpp
  cpu/select/copies.cpp
  cpu/select/moves.cpp
  cpu/select/part.cpp
  cpu/select/period.cpp
  cpu/select/rows.cpp
  cpu/select/scalar_kernels.cpp
  cpu/select/shuffles.cpp
  cpu/select/sum_terms.cpp
  cpu/select/transposes.cpp
  cpu/select/unzips.cpp
  cpu/select/weaves.cpp
  cpu/select/zips.cpp
  grad/adjoint.cpp
  grad/gaps.cpp
  grad/link.cpp
  grad/sum.cpp
  grad/tangent.cpp
  graph/inlining.cpp
  graph/node.cpp
  graph/order.cpp
  graph/resolve.cpp
  graph/rewrites.cpp
  map/boxes.cpp
  map/cut.cpp
  map/formula.cpp
  map/interval_index.cpp
  map/loops.cpp
  map/map.cpp
  map/place.cpp
  map/strides.cpp
  ops/arithmetic.cpp
  ops/dynamic_slice.cpp
  ops/elementwise.cpp
  ops/float4.cpp
  ops/join.cpp
  ops/one_shot.cpp
  ops/operand.cpp
  ops/pad.cpp
  ops/reorder.cpp
  ops/replicate.cpp
  ops/slice.cpp
  plan/describe.cpp
  plan/formulas.cpp
  plan/lower.cpp
  plan/nibble_pairs.cpp
  plan/overlap.cpp
  plan/workspace.cpp
  runtime/block_cache.cpp
  runtime/control_groups.cpp
  runtime/forks.cpp
  runtime/machine.cpp
  runtime/openmp.cpp
  runtime/pool.cpp
  runtime/scratch.cpp
  runtime/threads.cpp)
target_include_directories(restride_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)
find_package(Threads REQUIRED)
target_link_libraries(restride_objects PRIVATE restride_warnings Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(restride_objects PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
set_source_files_properties(api/runtime.cpp PROPERTIES
  COMPILE_DEFINITIONS RESTRIDE_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)

add_subdirectory(cuda)

# With the private headers, for the Python extension and the tests.
add_library(restride_static STATIC EXCLUDE_FROM_ALL)
target_link_libraries(restride_static PUBLIC restride_objects PRIVATE ${kernel_targets})

add_library(restride SHARED)
add_library(restride::restride ALIAS restride)
target_link_libraries(restride PRIVATE "$<BUILD_INTERFACE:restride_objects;${kernel_targets}>")
target_compile_features(restride PUBLIC cxx_std_20)
target_include_directories(restride PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Hidden visibility alone would still export the standard library's template instances.
target_link_options(restride PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(restride PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)

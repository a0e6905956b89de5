# Compiles the CPU kernels once for each ISA of the target processor, each into its own namespace.
# Lists the object libraries in kernel_targets.
set(all_kernels convert fill gather machine rows shuffle sum table transpose weave zip)

# GCC would load the operands of several commands before it branches, and run out of registers.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cpu/kernels/machine.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-code-hoisting>)

# add_kernels(isa "family;family..." [compiler option...])
function(add_kernels isa families)
  list(TRANSFORM families REPLACE .+ ${PROJECT_SOURCE_DIR}/src/cpu/kernels/\\0.cpp
    OUTPUT_VARIABLE kernel_sources)
  set(target restride_kernels_${isa})
  string(TOUPPER ${isa} macro_suffix)
  add_library(${target} OBJECT ${kernel_sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE RESTRIDE_ISA_${macro_suffix})
  # Without the first flag, GCC will not vectorise a choice between floats. The second keeps it
  # from turning a row's moves back into a call of memcpy.
  target_compile_options(${target} PRIVATE -fno-trapping-math -fno-builtin ${ARGN})
  # A product must be rounded before it is added, as NumPy's is, and a square root sets no errno.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno)
  # Clang warns of the two conversions whose cells are vectors already.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  target_link_libraries(${target} PRIVATE restride_warnings)
  set(kernel_targets ${kernel_targets} ${target} PARENT_SCOPE)
endfunction()

add_kernels(portable "${all_kernels}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  add_kernels(avx512 machine -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(vbmi shuffle -mavx512vbmi -mavx512bw -mavx512vl -mf16c)
  add_kernels(avx2 "${all_kernels}" -mavx2 -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_kernels(neon "${all_kernels}")
endif()

#pragma once

#include "core/cell_ops.h"
#include "cpu/kernels/kernels.h"

// Kernels that take one cell at a time, for the rare types and operations that have no vector
// kernel. They call the core's definitions, so they cannot be compiled for each instruction set as
// those in cpu/kernels are.

namespace restride::cpu {

/// Takes a CellKernel::ScalarOp, and rows that are dense on both sides.
void scalar_cell_kernel(char* dst, const char* src, const Box& box, const void* parameters);

/// Takes SumTerm::Parameters, and a box with any steps.
Kernel scalar_sum_kernel(DType sum_dtype);

}  // namespace restride::cpu

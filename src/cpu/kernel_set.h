#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/machine.h"

namespace restride::cpu {

/// The kernels of the instruction set that this process uses.
const KernelTable& kernels();

/// The shuffle for any kind of windows, or null if this process has none.
ShuffleKernel shuffle_kernel_for(int vectors, int slots, Windows windows, Finish finish);

/// The machine with the longest strips that are no longer than a row of so many bytes.
const Machine& machine_for(std::int64_t row_bytes);

}  // namespace restride::cpu

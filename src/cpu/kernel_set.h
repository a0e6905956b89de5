#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/kernels/machine.h"

namespace restride::cpu {

/// The kernels of the instruction set that this process uses.
const KernelTable& kernels();

/// The machine with the longest strips that are no longer than a row of so many bytes.
const Machine& machine_for(std::int64_t row_bytes);

}  // namespace restride::cpu

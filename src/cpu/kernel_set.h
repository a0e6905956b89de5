#pragma once

#include "cpu/kernels/kernels.h"

namespace restride::cpu {

/// The kernels of the instruction set that this process uses.
const KernelTable& kernels();

}  // namespace restride::cpu

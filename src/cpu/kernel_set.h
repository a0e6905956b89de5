#pragma once

#include "cpu/kernels/kernels.h"

namespace restride::cpu {

/// Those of the chosen ISA.
const KernelTable& kernels();

}  // namespace restride::cpu

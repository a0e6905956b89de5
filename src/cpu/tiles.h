#pragma once

#include "cpu/part.h"

namespace restride::cpu {

/// If the part reads its source in another order than it writes, uses it up to add groups whose
/// blocks are tiles, and returns true.
bool add_tiled(Schedule& schedule, const plan::Program& program, Part& part);

}  // namespace restride::cpu

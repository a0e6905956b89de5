#pragma once

#include "cpu/part.h"

namespace restride::cpu {

/// Whether the part writes a little of each of many short periods. It is best tiled together with
/// the parts that write the rest.
bool has_narrow_periods(const Part& part);

/// Adds parts that share `depth` loops in tiles, and uses them up, if they read in another order
/// than they write. Returns whether it did.
bool add_tiled(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth);

}  // namespace restride::cpu

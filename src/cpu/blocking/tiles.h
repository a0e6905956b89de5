#pragma once

#include "cpu/select/part.h"

namespace restride::cpu {

/// How many periods a block must hold to use the whole of the lines that it reads.
std::int64_t periods_per_source_line(Parts parts, std::size_t depth);

/// Whether the part writes some of each of many periods, of which a block holds enough. It is best
/// tiled together with the parts that write the rest.
bool has_short_periods(Part& part);

/// Adds parts that share `depth` loops in tiles, and uses them up, if they read in another order
/// than they write. Returns whether it did.
bool add_tiled(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth);

}  // namespace restride::cpu

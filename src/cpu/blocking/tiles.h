#pragma once

#include "cpu/select/part.h"

// A part that reads in another order than it writes would use only a few bytes of each cache line
// that it fetches, if its blocks followed the destination. A *tile* is a block that is cut along
// both orders. Transposing 1024 x 1024 floats takes tiles of 64 x 64, each of which reads 64 rows
// of four whole lines and writes 64 others.

namespace restride::cpu {

/// How many periods a block must hold to use the whole of each cache line that it reads.
std::int64_t periods_per_source_line(Parts parts, std::size_t depth);

/// Whether the part writes only some of each period, and the periods are so short that a tile holds
/// enough of them. It should then share its tiles with the parts that write the rest.
bool has_short_periods(Part& part);

/// If parts that share `depth` loops need tiles, adds their groups, uses them up and returns true.
bool add_tiled(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth);

}  // namespace restride::cpu

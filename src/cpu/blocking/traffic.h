#pragma once

#include <cstdint>

#include "cpu/blocking/group_loops.h"

// Which cache lines a block touches. Its parts share no loops.

namespace restride::cpu {

/// About the bytes that a plain copy would move in the time that the block takes.
std::int64_t cost_of(Parts block);

/// Adds the ranges of memory that the block reads to Schedule::prefetches, and returns their
/// entries. It leaves out sources that stay where they are, and those of too many ranges.
Entries add_prefetches(Schedule& schedule, const GroupLoops& loops, Parts block);

}  // namespace restride::cpu

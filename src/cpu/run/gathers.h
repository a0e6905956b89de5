#pragma once

#include <cstdint>
#include <span>

#include "cpu/run/addresses.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// Throws if an index of one of the gathers that the pass checks is out of range.
void check_indices(const plan::Pass& pass, const Addresses& addresses);

/// Runs a move that gathers, inside its `outer_loops`. `src` is the gather's offset for this block.
void run_gather(const Move& move, std::span<const BoxLoop> outer_loops, const Addresses& addresses,
                char* dst, std::int64_t src);

}  // namespace restride::cpu

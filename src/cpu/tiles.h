#pragma once

#include <cstdint>
#include <optional>

#include "cpu/part.h"

namespace restride::cpu {

/// For a part that reads its source in another order than it writes: how many turns of each loop
/// make a tile of about `tile_cells` that uses whole cache lines on both sides. At most two loops
/// are cut at anything but 1. Nothing if blocks in the order of the destination do as well.
std::optional<Dims> tile_of(const Part& part, std::int64_t tile_cells, std::int64_t aspect);

/// Whether rows so far apart fall in so few sets of the L1 cache that they evict each other.
constexpr bool aliases(std::int64_t step) { return step % 512 == 0; }

/// A length near `wanted` that cuts `count` into parts of which the last is not much shorter. Where
/// there is room, it is a multiple of `granule`.
std::int64_t even_cut(std::int64_t count, std::int64_t wanted, std::int64_t granule);

}  // namespace restride::cpu

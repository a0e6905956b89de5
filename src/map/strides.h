#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "map/map.h"

// The rewrites that look at all axes at once.

namespace restride::map {

/// The map's pieces, tidy, with the cell at index i going to `sum(i[k] * strides[k])`.
std::vector<Piece> with_dst_strides(const Map& map, const Dims& strides);

/// Axis i of the result is axis `order[i]` of the operand.
Map permuted(const Map& operand, const Dims& order);

/// The source strides of a map that is one strided view, and nothing for any other.
std::optional<Dims> view_strides(const Map& map);

/// Whether the cells can be read as they are, from one strided view of an input or a temporary.
bool lies_in_memory(const Map& map);

}  // namespace restride::map

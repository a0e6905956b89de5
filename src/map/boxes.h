#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "map/map.h"

// A piece may land anywhere in flat order, but the operands of a formula must be walked side by
// side. So each is cut into boxes of one common shape.
//
// For example, a 4 x 6 matrix that is rolled by 1 along its rows is two boxes: one of 4 x 1 cells
// that starts at (0, 0), and one of 4 x 5 cells that starts at (0, 1).

namespace restride::map {

/// A range on each axis of a shape, and the strided source that those cells come from.
struct Box {
  Dims start;
  Dims extents;
  /// Of the source. They are 0 where the extent is 1.
  Dims strides;
  std::int64_t offset;
  /// The index of the piece that it was cut from.
  std::size_t piece;
};

using Boxes = std::vector<Box>;

/// `shape` without its axes of one cell, and with its axes split where a loop of the pieces steps.
/// Every second cell of an axis of 8 is no box, but it is one in the shape (4, 2).
Dims refined(const Dims& shape, Span<Piece> pieces);

/// Nothing if that would take many more boxes than there are pieces. The loops must nest.
std::optional<Boxes> boxes_of(std::vector<Piece> pieces, const Dims& shape);

/// Whether it takes few enough regions to cut a shape so that each list of boxes has at most one
/// box in each region.
bool have_few_regions(Span<Boxes> lists);

}  // namespace restride::map

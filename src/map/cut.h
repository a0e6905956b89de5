#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "map/map.h"

namespace restride::map {

/// One axis of a shape, as it shows in flat offsets.
struct Axis {
  Axis(const Dims& shape, std::size_t index);

  /// The flat distance between two cells that differ by 1 on the axis before this one.
  std::int64_t period() const { return extent * stride; }
  std::int64_t coordinate(std::int64_t offset) const { return offset / stride % extent; }

  /// Whether a loop of an aligned piece moves along this axis.
  bool owns(const Loop& loop) const { return loop.dst_step >= stride && loop.dst_step < period(); }

  std::int64_t extent;
  std::int64_t stride;
};

/// Cuts the pieces until, in each, the loops whose steps are no multiples of `width` never carry a
/// destination across a multiple of `width`. Returns false, and leaves the pieces in no useful
/// state, as soon as there are more than `budget`.
bool align(std::vector<Piece>& pieces, std::int64_t width, std::size_t budget);

/// The map's pieces aligned at each of `widths`; those of the staged map, if that takes more than
/// `budget`. The map must have cells.
std::vector<Piece> aligned_pieces(const Map& map, Span<std::int64_t> widths, std::size_t budget);

/// Appends the parts of `piece` whose coordinate is in `range`. The piece must be aligned at the
/// axis's stride and period.
void clip(const Piece& piece, const Axis& axis, Interval range, std::vector<Piece>& parts);

}  // namespace restride::map

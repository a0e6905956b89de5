#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "map/cut.h"
#include "map/interval_index.h"

namespace restride::map {

/// A range of an operand's axis, and where it goes on the result's.
struct Segment {
  friend bool operator==(const Segment&, const Segment&) = default;

  Interval from;
  std::int64_t to = 0;
  bool reversed = false;
  /// It is placed this often, `spacing` apart.
  std::int64_t times = 1;
  std::int64_t spacing = 0;
};

/// An operand, made ready to have segments of one axis placed in results that differ from it on
/// that axis alone. Concat, slice, pad, flip, roll and tile are all lists of segments.
class AxisPlacer {
 public:
  AxisPlacer(const Map& operand, std::size_t axis, std::size_t budget);
  AxisPlacer(const Map& operand, std::size_t axis)
      : AxisPlacer(operand, axis, piece_budget(operand)) {}

  /// Makes each later call of place() look only at the pieces that its segment meets.
  void expect_many_segments();

  /// Adds the segment's pieces to `result`, which has its shape already.
  void place(const Segment& segment, Map& result) const;

 private:
  std::size_t index_;
  Axis axis_;
  std::vector<Piece> pieces_;
  std::optional<IntervalIndex> by_coordinate_;
};

/// A map like `operand` with another extent on one axis, and no pieces yet.
Map resized(const Map& operand, std::size_t axis, std::int64_t extent);

/// The map whose `axis` has `extent` cells, made of the operand's `segments`.
Map rearranged(const Map& operand, std::size_t axis, std::int64_t extent, Span<Segment> segments);

/// Adds a piece to `result` that fills a range of one axis with a constant.
void fill(const SourcePtr& constant, std::size_t axis, Interval range, Map& result);

/// Every `step`-th cell of an axis, from its first.
Map thinned(const Map& operand, std::size_t axis, std::int64_t step);

}  // namespace restride::map

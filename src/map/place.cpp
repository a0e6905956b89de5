#include "map/place.h"

#include <algorithm>

#include "core/layout.h"

namespace restride::map {
namespace {

/// Moves an aligned piece to a shape whose `axis` has another extent, at the coordinate `first`.
void relocate(Piece& piece, const Axis& axis, std::int64_t extent, std::int64_t first) {
  const std::int64_t period = extent * axis.stride;
  piece.dst = piece.dst / axis.period() * period + first * axis.stride + piece.dst % axis.stride;
  for (Loop& loop : piece.loops) {
    if (loop.dst_step >= axis.period()) loop.dst_step = loop.dst_step / axis.period() * period;
  }
}

/// thinned() for a piece that visits consecutive coordinates, as any strided view does. Returns
/// false for any other piece.
bool thin_run(Piece piece, const Axis& axis, std::int64_t step, std::vector<Piece>& parts) {
  Loop* run = nullptr;
  for (Loop& loop : piece.loops) {
    if (!axis.owns(loop)) continue;
    if (loop.dst_step != axis.stride) return false;
    run = &loop;
  }
  const std::int64_t first = axis.coordinate(piece.dst);
  const std::int64_t skipped = floor_mod(-first, step);
  const std::int64_t count = ceil_div((run != nullptr ? run->count : 1) - skipped, step);
  if (count <= 0) return true;
  if (run != nullptr) {
    piece.src += skipped * run->src_step;
    *run = {count, axis.stride, count > 1 ? step * run->src_step : 0};
  }
  relocate(piece, axis, ceil_div(axis.extent, step), ceil_div(first, step));
  tidy(parts.emplace_back(std::move(piece)));
  return true;
}

}  // namespace

AxisPlacer::AxisPlacer(const Map& operand, std::size_t axis, std::size_t budget)
    : index_(axis), axis_(operand.shape, axis) {
  if (!operand.pieces.empty()) {
    pieces_ = aligned_pieces(operand, {axis_.period(), axis_.stride}, budget);
  }
}

void AxisPlacer::expect_many_segments() {
  constexpr std::size_t kFewPieces = 16;
  if (pieces_.size() <= kFewPieces) return;
  std::vector<Interval> coordinates;
  coordinates.reserve(pieces_.size());
  for (const Piece& piece : pieces_) {
    Interval& own = coordinates.emplace_back(Interval{0, 1}.shifted(axis_.coordinate(piece.dst)));
    for (const Loop& loop : piece.loops) {
      if (axis_.owns(loop)) own.hi += (loop.count - 1) * (loop.dst_step / axis_.stride);
    }
  }
  by_coordinate_.emplace(coordinates);
}

void AxisPlacer::place(const Segment& segment, Map& result) const {
  if (segment.from.empty() || segment.times == 0) return;
  const std::size_t first_new = result.pieces.size();
  if (by_coordinate_) {
    for (const std::size_t i : by_coordinate_->meeting(segment.from)) {
      clip(pieces_[i], axis_, segment.from, result.pieces);
    }
  } else {
    for (const Piece& piece : pieces_) clip(piece, axis_, segment.from, result.pieces);
  }

  for (std::size_t i = first_new; i < result.pieces.size(); ++i) {
    Piece& piece = result.pieces[i];
    std::int64_t position = axis_.coordinate(piece.dst) - segment.from.lo;
    if (segment.reversed) {
      position = segment.from.size() - 1 - position;
      for (Loop& loop : piece.loops) {
        if (axis_.owns(loop)) loop.dst_step = -loop.dst_step;
      }
    }
    relocate(piece, axis_, result.shape[index_], segment.to + position);
    if (segment.times > 1) {
      piece.loops.push_back({segment.times, segment.spacing * axis_.stride, 0});
    }
    tidy(piece);
  }
}

Map resized(const Map& operand, std::size_t axis, std::int64_t extent) {
  Map result = {operand.dtype, operand.shape, {}, operand.operands};
  result.shape[axis] = extent;
  return result;
}

Map rearranged(const Map& operand, std::size_t axis, std::int64_t extent, Span<Segment> segments) {
  Map result = resized(operand, axis, extent);
  const AxisPlacer placer(operand, axis);
  for (const Segment& segment : segments) placer.place(segment, result);
  return result;
}

void fill(const SourcePtr& constant, std::size_t axis, Interval range, Map& result) {
  const std::int64_t cells = restride::cell_count(result.shape);
  if (range.empty() || cells == 0 || result.dtype.size() == 0) return;
  const Axis along(result.shape, axis);
  Piece& piece = result.pieces.emplace_back();
  piece.source = constant;
  piece.dst = range.lo * along.stride;
  piece.loops = {{cells / along.period(), along.period(), 0}, {range.size() * along.stride, 1, 0}};
  tidy(piece);
}

Map thinned(const Map& operand, std::size_t axis, std::int64_t step) {
  const Axis along(operand.shape, axis);
  const std::int64_t count = ceil_div(along.extent, step);
  Map result = resized(operand, axis, count);
  if (operand.pieces.empty()) return result;

  // The other pieces go to an axis of whole steps, which is cut in two to keep each step's first.
  std::vector<Piece> others;
  const std::size_t budget = piece_budget(operand);
  for (Piece& piece : aligned_pieces(operand, {along.period(), along.stride}, budget)) {
    if (thin_run(piece, along, step, result.pieces)) continue;
    relocate(piece, along, count * step, along.coordinate(piece.dst));
    others.push_back(std::move(piece));
  }
  const Axis phase({step, along.stride}, 0);
  if (!align(others, phase.period(), budget))
    return thinned(through_temporary(operand), axis, step);
  const std::size_t first_other = result.pieces.size();
  for (const Piece& piece : others) clip(piece, phase, {0, 1}, result.pieces);
  for (std::size_t i = first_other; i < result.pieces.size(); ++i) {
    relocate(result.pieces[i], phase, 1, 0);
    tidy(result.pieces[i]);
  }
  rejoin(result.pieces);
  return result;
}

}  // namespace restride::map

#include "map/cut.h"

#include <algorithm>
#include <numeric>

namespace restride::map {
namespace {

/// Cuts `pieces[index]` once at its outermost carrying loop, and appends the second part. Returns
/// false if no loop carries.
bool cut_once(std::vector<Piece>& pieces, std::size_t index, std::int64_t width) {
  Piece& piece = pieces[index];
  std::size_t outermost = 0;
  std::int64_t reach = 0;
  for (std::size_t i = piece.loops.size(); i-- > 0;) {
    const Loop& loop = piece.loops[i];
    if (loop.dst_step >= width && loop.dst_step % width == 0) continue;
    outermost = i;
    reach += (loop.count - 1) * loop.dst_step;
  }
  const std::int64_t room = width - 1 - piece.dst % width;
  if (reach <= room) return false;

  const Loop loop = piece.loops[outermost];
  const std::int64_t period = loop.dst_step == 1 ? width : width / std::gcd(loop.dst_step, width);
  const bool repeats = loop.count >= 2 * period;
  const std::int64_t inner_reach = reach - (loop.count - 1) * loop.dst_step;
  const std::int64_t kept = repeats
                                ? loop.count / period * period
                                : std::max<std::int64_t>(room - inner_reach, 0) / loop.dst_step + 1;
  if (kept < loop.count) {
    Piece rest = piece;
    narrow(rest, outermost, kept, loop.count);
    pieces.push_back(std::move(rest));
  }
  if (repeats) {
    factor(pieces[index], outermost, period);
  } else {
    narrow(pieces[index], outermost, 0, kept);
  }
  return true;
}

bool align_all(std::vector<Piece>& pieces, Span<std::int64_t> widths, std::size_t budget) {
  return std::all_of(widths.begin(), widths.end(),
                     [&](std::int64_t width) { return align(pieces, width, budget); });
}

}  // namespace

Axis::Axis(const Dims& shape, std::size_t index) : extent(shape[index]), stride(1) {
  for (std::size_t i = index + 1; i < shape.size(); ++i) stride *= shape[i];
}

bool align(std::vector<Piece>& pieces, std::int64_t width, std::size_t budget) {
  for (std::size_t i = 0; i < pieces.size() && pieces.size() <= budget && width > 1;) {
    if (!cut_once(pieces, i, width)) ++i;
  }
  return pieces.size() <= budget;
}

std::vector<Piece> aligned_pieces(const Map& map, Span<std::int64_t> widths, std::size_t budget) {
  std::vector<Piece> pieces = map.pieces;
  if (align_all(pieces, widths, budget)) return pieces;
  pieces = through_temporary(map).pieces;
  align_all(pieces, widths, budget);
  return pieces;
}

void clip(const Piece& piece, const Axis& axis, Interval range, std::vector<Piece>& parts) {
  std::size_t outermost = 0;
  std::int64_t reach = 0;
  for (std::size_t i = piece.loops.size(); i-- > 0;) {
    if (!axis.owns(piece.loops[i])) continue;
    outermost = i;
    reach += (piece.loops[i].count - 1) * piece.loops[i].dst_step;
  }
  reach /= axis.stride;
  const std::int64_t first = axis.coordinate(piece.dst);
  if (first + reach < range.lo || first >= range.hi) return;
  if (first >= range.lo && first + reach < range.hi) return parts.push_back(piece);

  // The iterations wholly inside the range, then the one at each end that may be partly inside.
  const std::int64_t count = piece.loops[outermost].count;
  const std::int64_t step = piece.loops[outermost].dst_step / axis.stride;
  const std::int64_t inner_reach = reach - (count - 1) * step;
  const std::int64_t lo = std::clamp<std::int64_t>(ceil_div(range.lo - first, step), 0, count);
  const std::int64_t hi =
      std::clamp(floor_div(range.hi - 1 - inner_reach - first, step) + 1, lo, count);
  if (lo < hi) narrow(parts.emplace_back(piece), outermost, lo, hi);
  for (const std::int64_t edge : {lo - 1, hi}) {
    if (inner_reach == 0 || edge < 0 || edge >= count) continue;
    Piece iteration = piece;
    narrow(iteration, outermost, edge, edge + 1);
    clip(iteration, axis, range, parts);
  }
}

}  // namespace restride::map

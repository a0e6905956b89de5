#include "grad/gaps.h"

#include <algorithm>

#include "map/cut.h"

namespace restride::grad {
namespace {

constexpr std::size_t kMaxPieces = 512;

/// Takes the destinations of one walk out of other pieces.
class Subtraction {
 public:
  explicit Subtraction(const Walk& walk) : walk_(walk) {}

  /// Appends what is left of `piece` to `rest`, and returns the number of cells taken. A part that
  /// is too intricate to cut is left whole.
  std::int64_t operator()(const Piece& piece, std::vector<Piece>& rest) const {
    return subtract(piece, 0, walk_.dst, rest);
  }

 private:
  /// For the walk's loops from `level` on, starting at `first`.
  std::int64_t subtract(const Piece& piece, std::size_t level, std::int64_t first,
                        std::vector<Piece>& rest) const {
    const Loop loop = level < walk_.loops.size() ? walk_.loops[level] : Loop{1, 1, 0};
    // Periods that start at multiples of the step cut the gaps where the tensor's axes do.
    const std::int64_t phase = first % loop.dst_step;
    const std::int64_t origin = phase + reach(level + 1) < loop.dst_step ? first - phase : first;
    const Interval periods = {origin, origin + loop.count * loop.dst_step};

    const Axis flat({kMaxBytes}, 0);
    std::vector<Piece> inside;
    clip(piece, flat, periods, inside);
    for (Piece& part : inside) part.dst -= origin;

    const std::size_t rest_before = rest.size();
    std::int64_t taken = 0;
    if (loop.dst_step == 1) {
      for (const Piece& part : inside) taken += cell_count(part);
    } else if (align(inside, loop.dst_step, kMaxPieces)) {
      for (const Piece& part : inside) taken += subtract_periods(part, level, first, origin, rest);
    }
    if (taken == 0) {
      rest.resize(rest_before);
      rest.push_back(piece);
      return 0;
    }
    clip(piece, flat, {0, periods.lo}, rest);
    clip(piece, flat, {periods.hi, kMaxBytes}, rest);
    return taken;
  }

  /// `part` counts from `origin` and is aligned at the loop's step, so it looks the same in each
  /// period that it visits.
  std::int64_t subtract_periods(const Piece& part, std::size_t level, std::int64_t first,
                                std::int64_t origin, std::vector<Piece>& rest) const {
    const std::int64_t period = walk_.loops[level].dst_step;
    Piece within;
    within.dst = part.dst % period;
    Walk across = {origin + part.dst - within.dst, 0, {}};
    for (const Loop& loop : part.loops) {
      (loop.dst_step < period ? within.loops : across.loops).push_back(loop);
    }
    const std::size_t first_new = rest.size();
    const std::int64_t taken = subtract(within, level + 1, first - origin, rest);
    for (std::size_t i = first_new; i < rest.size(); ++i) {
      rest[i].dst += across.dst;
      for (const Loop& loop : across.loops) rest[i].loops.push_back(loop);
      tidy(rest[i]);
    }
    return taken * cell_count(across);
  }

  std::int64_t reach(std::size_t level) const {
    std::int64_t offset = 0;
    for (; level < walk_.loops.size(); ++level) {
      offset += (walk_.loops[level].count - 1) * walk_.loops[level].dst_step;
    }
    return offset;
  }

  const Walk& walk_;
};

}  // namespace

Gaps::Gaps(std::int64_t cells) : cells_(cells) {
  if (cells == 0) return;
  Piece& all = pieces_.emplace_back();
  all.loops = {{cells, 1, 0}};
  tidy(all);
}

bool Gaps::claim(const Walk& walk) {
  const std::int64_t wanted = cell_count(walk);
  if (wanted > cells_) return false;
  const Subtraction subtract(walk);
  const Interval span = dst_footprint(walk, 1);
  std::vector<Piece> rest;
  std::int64_t taken = 0;
  for (const Piece& piece : pieces_) {
    if (dst_footprint(piece, 1).meets(span)) {
      taken += subtract(piece, rest);
    } else {
      rest.push_back(piece);
    }
  }
  if (taken < wanted) return false;
  for (Piece& piece : rest) tidy(piece);
  rejoin(rest);
  if (rest.size() > kMaxPieces) return false;
  pieces_ = std::move(rest);
  cells_ -= taken;
  return true;
}

}  // namespace restride::grad

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/arithmetic.h"
#include "restride/small_vector.h"

namespace restride::map {

struct Loop {
  friend bool operator==(const Loop&, const Loop&) = default;

  std::int64_t count;
  std::int64_t dst_step;
  std::int64_t src_step;
};

/// Outermost first.
using Loops = detail::SmallVector<Loop, 4>;

/// A strided copy: for every index vector i, the cell at `src + sum(i[k] * src_step[k])` goes to
/// `dst + sum(i[k] * dst_step[k])`.
///
/// A walk is *tidy* if its counts exceed 1, its destination steps are positive and falling, and no
/// two neighbouring loops could be one. Its loops *nest* if each destination step exceeds the reach
/// of the loops inside it; it then visits its destinations in rising order.
struct Walk {
  friend bool operator==(const Walk&, const Walk&) = default;

  std::int64_t dst = 0;
  std::int64_t src = 0;
  Loops loops;
};

/// Makes the walk tidy. It pairs the same cells as before.
void tidy(Walk& walk);

/// Whether both sides step alike, so that they may be the same cells.
bool has_equal_steps(const Walk& walk);

bool loops_nest(const Loops& loops);

inline std::int64_t cell_count(const Walk& walk) {
  std::int64_t cells = 1;
  for (const Loop& loop : walk.loops) cells *= loop.count;
  return cells;
}

/// The offsets that the walk's cells occupy on either side, for cells of `cell_size`.
Interval dst_footprint(const Walk& walk, std::int64_t cell_size);
Interval src_footprint(const Walk& walk, std::int64_t cell_size);

/// Keeps iterations [lo, hi) of one loop, and drops the loop if that leaves one.
void narrow(Walk& walk, std::size_t loop, std::int64_t lo, std::int64_t hi);

/// Splits a loop into an outer one and an inner one of `inner_count`. A remainder is dropped.
void factor(Walk& walk, std::size_t loop, std::int64_t inner_count);

/// How many cells of a walk whose loops nest land before the destination `offset`. So the part of
/// it that falls in a range of the output is the iterations [rank(lo), rank(hi)).
std::int64_t rank(const Walk& walk, std::int64_t offset);

/// Extends `walk` by `next`, if that continues one of its loops and the loops still nest.
bool extend(Walk& walk, const Walk& next);

/// Sorts walks by destination, and joins each to the one before it if it is `alike` and extends it.
template <class SomeWalk, class Alike>
void rejoin(std::vector<SomeWalk>& walks, Alike alike) {
  if (walks.size() < 2) return;
  const auto lands_first = [](const Walk& a, const Walk& b) { return a.dst < b.dst; };
  if (!std::is_sorted(walks.begin(), walks.end(), lands_first)) {
    std::sort(walks.begin(), walks.end(), lands_first);
  }
  std::size_t last = 0;
  for (std::size_t i = 1; i < walks.size(); ++i) {
    if (alike(walks[last], walks[i]) && extend(walks[last], walks[i])) continue;
    if (++last != i) walks[last] = std::move(walks[i]);
  }
  walks.resize(last + 1);
}

}  // namespace restride::map

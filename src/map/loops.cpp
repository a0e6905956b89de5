#include "map/loops.h"

#include <algorithm>

namespace restride::map {
namespace {

Interval footprint(std::int64_t first, const Loops& loops, std::int64_t Loop::* step,
                   std::int64_t cell_size) {
  Interval offsets = {first, first + cell_size};
  for (const Loop& loop : loops) {
    (loop.*step < 0 ? offsets.lo : offsets.hi) += (loop.count - 1) * loop.*step;
  }
  return offsets;
}

}  // namespace

void tidy(Walk& walk) {
  Loop* loops = walk.loops.data();
  std::size_t sorted = 0;
  for (Loop loop : walk.loops) {
    if (loop.count == 1) continue;
    if (loop.dst_step < 0) {
      walk.dst += (loop.count - 1) * loop.dst_step;
      walk.src += (loop.count - 1) * loop.src_step;
      loop = {loop.count, -loop.dst_step, -loop.src_step};
    }
    std::size_t slot = sorted++;
    for (; slot > 0 && loops[slot - 1].dst_step < loop.dst_step; --slot) {
      loops[slot] = loops[slot - 1];
    }
    loops[slot] = loop;
  }

  std::size_t merged = 0;
  for (std::size_t i = 0; i < sorted; ++i) {
    Loop loop = loops[i];
    if (merged > 0 && loops[merged - 1].dst_step == loop.count * loop.dst_step &&
        loops[merged - 1].src_step == loop.count * loop.src_step) {
      loop.count *= loops[--merged].count;
    }
    loops[merged++] = loop;
  }
  walk.loops.resize(merged);
}

bool has_equal_steps(const Walk& walk) {
  return std::all_of(walk.loops.begin(), walk.loops.end(),
                     [](const Loop& loop) { return loop.src_step == loop.dst_step; });
}

bool loops_nest(const Loops& loops) {
  std::int64_t reach = 0;
  for (std::size_t i = loops.size(); i-- > 0;) {
    if (loops[i].dst_step <= reach) return false;
    reach += (loops[i].count - 1) * loops[i].dst_step;
  }
  return true;
}

Interval dst_footprint(const Walk& walk, std::int64_t cell_size) {
  return footprint(walk.dst, walk.loops, &Loop::dst_step, cell_size);
}

Interval src_footprint(const Walk& walk, std::int64_t cell_size) {
  return footprint(walk.src, walk.loops, &Loop::src_step, cell_size);
}

void narrow(Walk& walk, std::size_t loop, std::int64_t lo, std::int64_t hi) {
  Loop& narrowed = walk.loops[loop];
  walk.dst += lo * narrowed.dst_step;
  walk.src += lo * narrowed.src_step;
  narrowed.count = hi - lo;
  if (narrowed.count == 1) walk.loops.erase(&narrowed);
}

void factor(Walk& walk, std::size_t loop, std::int64_t inner_count) {
  const Loop whole = walk.loops[loop];
  walk.loops[loop].count = inner_count;
  walk.loops.insert(&walk.loops[loop], {whole.count / inner_count, inner_count * whole.dst_step,
                                        inner_count * whole.src_step});
}

std::int64_t rank(const Walk& walk, std::int64_t offset) {
  std::int64_t left = offset - walk.dst;
  std::int64_t before = 0;
  for (const Loop& loop : walk.loops) {
    const std::int64_t index = std::clamp<std::int64_t>(left / loop.dst_step, 0, loop.count - 1);
    before = before * loop.count + index;
    left -= index * loop.dst_step;
  }
  return before + (left > 0);
}

bool extend(Walk& walk, const Walk& next) {
  for (std::size_t i = 0; i < walk.loops.size(); ++i) {
    const Loop loop = walk.loops[i];
    if (next.dst != walk.dst + loop.count * loop.dst_step) continue;
    const std::int64_t more = next.loops.size() == walk.loops.size() ? next.loops[i].count : 1;
    Walk longer = walk;
    narrow(longer, i, loop.count, loop.count + more);
    if (longer != next) continue;
    longer = walk;
    longer.loops[i].count += more;
    if (!loops_nest(longer.loops)) continue;
    walk = std::move(longer);
    tidy(walk);
    return true;
  }
  return false;
}

}  // namespace restride::map

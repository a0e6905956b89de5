#include "cpu/blocking/traffic.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace restride::cpu {
namespace {

/// About the bytes of the cache lines that a part touches, on the side that `step` names.
std::int64_t touched_bytes(const Part& part, std::int64_t map::Loop::* step,
                           std::int64_t cell_bytes) {
  std::int64_t bytes = cell_bytes;
  for (std::size_t i = part.loops.size(); i-- > 0;) {
    const map::Loop& loop = part.loops[i];
    bytes += (loop.count - 1) * std::min(std::abs(loop.*step), bytes + kCacheLineBytes);
  }
  return bytes;
}

/// Whether the part reads every cache line between its first and its last.
bool reads_one_range(const Part& part) {
  return map::src_footprint(part, part.src_cell_bytes).size() <=
         touched_bytes(part, &map::Loop::src_step, part.src_cell_bytes);
}

struct Range {
  Base base;
  Interval offsets;
};

/// Joins the range to a known one that is less than a line away, or else appends it.
void add_range(std::vector<Range>& ranges, const Base& base, Interval offsets) {
  for (Range& known : ranges) {
    if (known.base != base ||
        !known.offsets.meets({offsets.lo - kCacheLineBytes, offsets.hi + kCacheLineBytes})) {
      continue;
    }
    known.offsets = known.offsets.hull(offsets);
    return;
  }
  if (std::ssize(ranges) < kMaxPrefetchedRanges) ranges.push_back({base, offsets});
}

}  // namespace

std::int64_t cost_of(Parts block) {
  std::int64_t written = 0;
  std::int64_t touched = 0;
  Interval hull;
  std::int64_t read = 0;
  for (const Part& part : block) {
    written += own_cells(part, 0) * part.dst_cell_bytes;
    touched += touched_bytes(part, &map::Loop::dst_step, part.dst_cell_bytes);
    hull = hull.hull(own_footprint(part, 0));
    read += touched_bytes(part, &map::Loop::src_step, part.src_cell_bytes);
  }
  touched = std::max(written, std::min(touched, hull.size()));
  return (touched + std::max(read, written)) / 2 + kCallCost * std::ssize(block);
}

Entries add_prefetches(Schedule& schedule, const GroupLoops& loops, Parts block) {
  std::vector<Range> ranges;
  for (Part part : block) {
    // A gather's kernel prefetches by itself.
    if (part.is_constant() || part.gather != nullptr || loops.innermost_step(part.from) == 0) {
      continue;
    }
    // If the part skips lines, each iteration of the loop with the longest step is a range.
    map::Loop far = {1, 0, 0};
    if (!reads_one_range(part)) {
      const auto nearer = [](const map::Loop& a, const map::Loop& b) {
        return std::abs(a.src_step) < std::abs(b.src_step);
      };
      const map::Loop* longest = std::max_element(part.loops.begin(), part.loops.end(), nearer);
      far = *longest;
      part.loops.erase(longest);
    }
    if (!reads_one_range(part) || far.count > kMaxPrefetchedRanges) continue;
    const Interval first = map::src_footprint(part, part.src_cell_bytes);
    for (std::int64_t i = 0; i < far.count; ++i) {
      add_range(ranges, part.from, first.shifted(i * far.src_step));
    }
  }

  const Entries entries = {next_index(schedule.prefetches), next_index(ranges)};
  for (const auto& [base, offsets] : ranges) {
    schedule.prefetches.push_back(
        {{base, offsets.lo}, ceil_div(offsets.size(), kCacheLineBytes) + 1});
  }
  return entries;
}

}  // namespace restride::cpu

#include "map/interval_index.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace restride::map {

IntervalIndex::IntervalIndex(const std::vector<Interval>& intervals) {
  entries_.reserve(intervals.size());
  for (const Interval& interval : intervals) entries_.push_back({interval, entries_.size(), 0});
  std::sort(entries_.begin(), entries_.end(),
            [](const Entry& a, const Entry& b) { return a.interval.lo < b.interval.lo; });
  note_highest_ends(0, entries_.size());
}

std::int64_t IntervalIndex::note_highest_ends(std::size_t first, std::size_t end) {
  if (first == end) return std::numeric_limits<std::int64_t>::min();
  const std::size_t root = std::midpoint(first, end);
  return entries_[root].highest_end =
             std::max({entries_[root].interval.hi, note_highest_ends(first, root),
                       note_highest_ends(root + 1, end)});
}

std::vector<std::size_t> IntervalIndex::meeting(Interval range) const {
  std::vector<std::size_t> found;
  search(0, entries_.size(), range, found);
  std::sort(found.begin(), found.end());
  return found;
}

void IntervalIndex::search(std::size_t first, std::size_t end, Interval range,
                           std::vector<std::size_t>& found) const {
  if (first == end || entries_[first].interval.lo >= range.hi) return;
  const std::size_t root = std::midpoint(first, end);
  if (entries_[root].highest_end <= range.lo) return;
  if (entries_[root].interval.meets(range)) found.push_back(entries_[root].place);
  search(first, root, range, found);
  search(root + 1, end, range, found);
}

}  // namespace restride::map

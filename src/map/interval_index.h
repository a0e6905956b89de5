#pragma once

#include <cstddef>
#include <vector>

#include "core/arithmetic.h"

namespace restride::map {

/// Finds which of many intervals meet a given one, without looking at all of them.
class IntervalIndex {
 public:
  explicit IntervalIndex(const std::vector<Interval>& intervals);

  /// Their places in the constructor's list, in rising order.
  std::vector<std::size_t> meeting(Interval range) const;

 private:
  /// The entries are sorted by their starts, and read as a binary tree: the middle of a stretch of
  /// entries is its root, and knows the highest end in that stretch.
  struct Entry {
    Interval interval;
    std::size_t place;
    std::int64_t highest_end;
  };

  std::int64_t note_highest_ends(std::size_t first, std::size_t end);
  void search(std::size_t first, std::size_t end, Interval range,
              std::vector<std::size_t>& found) const;

  std::vector<Entry> entries_;
};

}  // namespace restride::map

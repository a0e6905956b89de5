#pragma once

#include <cstdint>

#include "cpu/schedule.h"

namespace restride::cpu {

/// One block of a group, as an index for each of the group's loops. At first it has no loops.
class Position {
 public:
  /// Goes to the block with this number, of the loops that have these counts in Schedule::numbers.
  /// After the last block comes the first again.
  void move_to(const Schedule& schedule, Entries counts, std::int64_t block) {
    numbers_ = schedule.numbers.data();
    counts_ = numbers_ + counts.first;
    depth_ = static_cast<int>(counts.count);
    for (int i = depth_ - 1; i >= 0; --i) {
      indexes_[i] = block % counts_[i];
      block /= counts_[i];
    }
  }

  /// Goes to the next block.
  void advance() {
    for (int i = depth_ - 1; i >= 0 && ++indexes_[i] == counts_[i]; --i) indexes_[i] = 0;
  }

  /// Whether this is the last iteration of the innermost loop, whose block may be shorter.
  bool ends_innermost_loop() const {
    return depth_ > 0 && indexes_[depth_ - 1] + 1 == counts_[depth_ - 1];
  }

  /// Where a place lies in its buffer for this block. It must not be in scratch memory.
  std::int64_t offset(const Place& place) const {
    std::int64_t bytes = place.offset;
    for (int i = 0; i < depth_; ++i) bytes += indexes_[i] * numbers_[place.base.steps + i];
    return bytes;
  }

 private:
  /// Each loop of a group has two iterations or more, and a tensor has at most 2^56 bytes.
  static constexpr int kMaxLoops = 56;

  const std::int64_t* numbers_ = nullptr;
  const std::int64_t* counts_ = nullptr;
  int depth_ = 0;
  std::int64_t indexes_[kMaxLoops];
};

}  // namespace restride::cpu

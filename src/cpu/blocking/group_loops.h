#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/select/part.h"

namespace restride::cpu {

/// How many iterations of a loop a block should take: about `wanted`, but so that the last block is
/// not much shorter than the others. If it can, it makes a block whole cache lines of `step`.
std::int64_t even_cut(std::int64_t count, std::int64_t wanted, std::int64_t step);

/// The loops that take a group from block to block, which it records in Schedule::numbers.
///
/// They come from the loops that some parts share. A block takes `per_block` iterations of the
/// innermost of those, and one iteration of each other. So shared loops of 3 and 100 with 40 per
/// block give loops of 3 and 3, and the last of every three blocks has only 20 iterations.
class GroupLoops {
 public:
  GroupLoops(Schedule& schedule, const map::Loops& loops, std::size_t depth,
             std::int64_t per_block);

  Entries counts() const { return counts_; }
  std::int64_t blocks() const { return blocks_; }
  /// There must be several blocks.
  std::int64_t innermost_count() const {
    return schedule_.numbers[counts_.first + counts_.count - 1];
  }
  std::int64_t per_last_block() const { return per_last_block_; }

  /// Records how one side of some shared loops moves from block to block, and returns the value for
  /// Base::steps. Equal steps get equal values, so two bases that move together compare equal.
  std::uint32_t add_steps(const map::Loops& loops, std::int64_t map::Loop::* step);

  /// How far a base moves in one iteration of the innermost loop. There must be several blocks.
  std::int64_t innermost_step(const Base& base) const {
    return schedule_.numbers[base.steps + counts_.count - 1];
  }

  /// Cuts the parts down to their first block, of so many iterations, and tidies them.
  void keep_first_block(Parts parts, std::int64_t iterations) const;

 private:
  std::int64_t iterations_per_block(std::size_t loop) const {
    return loop + 1 == depth_ ? per_block_ : 1;
  }

  Schedule& schedule_;
  std::size_t depth_;
  std::int64_t per_block_;
  std::int64_t per_last_block_;
  std::int64_t blocks_ = 1;
  Entries counts_;
  /// The indexes of the shared loops that span more than one block.
  Dims kept_loops_;
};

}  // namespace restride::cpu

#pragma once

#include <cstdint>

#include "cuda/operation.h"
#include "plan/program.h"

namespace restride::cuda {

/// Memory is read and written in sectors of this size.
inline constexpr std::int64_t kSectorBytes = 32;

/// One entry per loop. No piece has enough loops to reach the heap.
template <class T>
using PerLoop = detail::SmallVector<T, 64>;

/// A piece in the kernel's terms: its cells are those of its operation, and in a target that sums
/// it lands among the totals.
struct Transfer {
  Transfer(const plan::Program& program, const plan::Target& target, const plan::Piece& piece);
  Transfer(const plan::Target& target, const plan::Addend& addend);

  std::int64_t run_bytes() const { return loops[0].count * loops[0].dst_step; }
  std::int64_t dst_bytes() const;

  /// The widest item that can move it, if all buffers are aligned.
  std::int64_t item_bytes() const;

  /// The first loop that leaves a gap in the destination, or `loops.size()`.
  std::size_t first_gap() const;

  /// Whether it leaves sectors of the destination partly written, time and again.
  bool is_ragged() const;

  /// Whether a walk in the destination's order would read short runs, and come back to their
  /// neighbours only later.
  bool transposes() const;

  const plan::Piece* piece;
  const plan::Addend* addend = nullptr;
  Operation operation;
  std::int64_t dst;
  /// Innermost first. Loop 0 is a run of neighbouring cells on both sides, if only of one.
  PerLoop<map::Loop> loops;
  /// The source, if it is a constant that is no fill.
  detail::SmallVector<unsigned char, 256> constant;

 private:
  void set_loops(const plan::Target& target);
};

/// An offset of a target as one of its totals, if it sums.
std::int64_t total_offset(const plan::Target& target, std::int64_t offset);

/// A distance in a target as one among its totals, if it sums.
std::int64_t total_step(const plan::Target& target, std::int64_t step);

}  // namespace restride::cuda

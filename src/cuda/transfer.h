#pragma once

#include <array>
#include <cstdint>

#include "cuda/arguments.h"
#include "cuda/operation.h"
#include "plan/program.h"

namespace restride::cuda {

/// Memory is read and written in sectors of this size.
inline constexpr std::int64_t kSectorBytes = 32;

/// What a job must keep to. Tests lower them, so that small cases have many blocks and parts.
struct Limits {
  /// A multiple of 64.
  std::int64_t block_bytes = kMaxBlockBytes;
  std::int64_t reach_bytes = kMaxReachBytes;
};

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

  /// From `dst` to the end of the last cell.
  std::int64_t dst_reach() const;

  /// A bound on how far the loops lead from the first cell, on either side.
  std::int64_t reach() const;

  /// Cuts the loop that leads furthest in two.
  std::array<Transfer, 2> halves() const;

  /// Whether all cells are aligned if the first of the source and the target's buffer are.
  bool keeps_alignment() const;

  /// The widest item that can move it, if all buffers are aligned.
  std::int64_t item_bytes() const;

  /// The first loop that leaves a gap in the destination, or `loops.size()`.
  std::size_t first_gap() const;

  /// Whether it leaves sectors of the destination partly written, time and again.
  bool is_ragged() const;

  /// Whether it moves 1 or 2 bytes at a time, in runs that are too short to realign.
  bool has_short_narrow_runs() const;

  /// Whether a walk in the destination's order would read short runs, and come back to their
  /// neighbours only later.
  bool transposes() const;

  const plan::Piece* piece;
  const plan::Addend* addend = nullptr;
  Operation operation;
  std::int64_t dst;
  /// An offset in the source's buffer, or in `constant`.
  std::int64_t src = 0;
  /// Innermost first. Loop 0 is a run of neighbouring cells on both sides, if only of one.
  PerLoop<map::Loop> loops;
  /// The source, if it is a constant that is no fill.
  detail::SmallVector<unsigned char, 256> constant;

 private:
  void set_loops(const plan::Target& target);
};

/// The larger of a loop's steps.
std::int64_t longer_step(map::Loop loop);

/// An offset of a target as one of its totals, if it sums.
std::int64_t total_offset(const plan::Target& target, std::int64_t offset);

/// A distance in a target as one among its totals, if it sums.
std::int64_t total_step(const plan::Target& target, std::int64_t step);

}  // namespace restride::cuda

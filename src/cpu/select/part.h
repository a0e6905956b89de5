#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/schedule.h"
#include "cpu/tuning.h"

// A part is what scheduling cuts a piece into. This file has the questions that are asked of one.
//
// Parts that are scheduled together *share* their first `depth` loops: those have the same counts
// in all of them, and the same destination steps in all that write one buffer. The other loops are
// a part's *own*. What the own loops write in one iteration of the shared ones is a *period*.
//
// For example, joining 1000 rows of 3 floats and 1000 rows of 1 float gives two parts that share
// the loop over the rows. The first has an own loop of 3, and a period is 16 bytes.

namespace restride::cpu {

/// Some of a piece's cells. The offsets `dst` and `src` count from the bases `to` and `from`.
struct Part : map::Walk {
  Base to;
  Base from;
  std::int64_t dst_cell_bytes;
  std::int64_t src_cell_bytes;
  /// Null for a plain copy.
  const Conversion* conversion;
  /// The index of Schedule::families at which its kernels are noted.
  std::uint32_t piece;
  /// How many parts share_next_loop() has cut its piece into, if it cut all as often as this one.
  std::int32_t siblings = 1;
  /// As in plan::Piece. Of this folder, only gathers.cpp gets to see a part that has one.
  const plan::Gather* gather = nullptr;

  /// Null unless masks do all of the conversion.
  const Masks* masks() const {
    return conversion != nullptr && conversion->masks ? &*conversion->masks : nullptr;
  }
  bool needs_cell_kernels() const { return conversion != nullptr && !conversion->masks; }
  Finish finish() const { return conversion != nullptr ? conversion->finish : Finish::kNone; }
  /// Whether, in a run in place, the part might convert its cells where they lie.
  bool may_change_its_source() const {
    return conversion != nullptr && !to.is_scratch && !from.is_scratch &&
           dst_cell_bytes == src_cell_bytes && map::has_equal_steps(*this);
  }
  /// The bytes of a block that a cell counts for. A conversion also needs room for the cells that
  /// it makes on the way, and for those that are gathered before it.
  std::int64_t cell_weight() const {
    if (conversion == nullptr) return dst_cell_bytes;
    return (gather != nullptr ? src_cell_bytes : 0) +
           (needs_cell_kernels() ? std::max(dst_cell_bytes, conversion->all_cell_bytes / 2)
                                 : dst_cell_bytes);
  }
  bool is_constant() const {
    return !from.is_scratch && from.buffer.space == plan::Buffer::kConstants;
  }
};

using Parts = std::span<Part>;

/// All of a piece, on its way to cells of `dtype` at `to`. The schedule keeps its conversion, and
/// must have an entry `number` in its families.
Part make_part(Schedule& schedule, const plan::Piece& piece, Base to, DType dtype,
               std::uint32_t number);

/// A *row* is cells that are neighbours on both sides: the innermost loop, or else a single cell.
struct Row {
  std::int64_t cells;
  /// How many loops lie outside it.
  std::size_t outer_loops;
};

inline Row row_of(const Part& part) {
  const std::size_t loops = part.loops.size();
  const bool dense = loops > 0 && part.loops.back().dst_step == part.dst_cell_bytes &&
                     part.loops.back().src_step == part.src_cell_bytes;
  return dense ? Row{part.loops.back().count, loops - 1} : Row{1, loops};
}

/// Tidies a part that needs no cell kernels, and makes each of its rows one wide cell.
void merge_rows_into_cells(Part& part);

/// Whether the loop writes the same source again and again.
inline bool is_repeat(const map::Loop& loop) { return loop.src_step == 0; }

inline bool is_shorter(const map::Loop& a, const map::Loop& b) { return a.count < b.count; }

inline BoxLoop box_loop_of(const map::Loop& loop) {
  return {loop.count, loop.dst_step, loop.src_step};
}

/// Whether rows that lie so far apart evict each other from the L1 cache.
constexpr bool aliases(std::int64_t step) { return step % kAliasingStepBytes == 0; }

/// Whether a single load or store, of a lane at most, moves exactly so many bytes.
constexpr bool is_register_width(std::int64_t bytes) {
  return bytes <= kLaneBytes && (bytes & (bytes - 1)) == 0;
}

/// How many cells the part writes in one period.
inline std::int64_t own_cells(const Part& part, std::size_t depth) {
  std::int64_t cells = 1;
  for (std::size_t i = depth; i < part.loops.size(); ++i) cells *= part.loops[i].count;
  return cells;
}

/// From the first to the last destination offset that the part writes in its first period.
inline Interval own_footprint(const Part& part, std::size_t depth) {
  Interval offsets = {part.dst, part.dst + part.dst_cell_bytes};
  for (std::size_t i = depth; i < part.loops.size(); ++i) {
    offsets.hi += (part.loops[i].count - 1) * part.loops[i].dst_step;
  }
  return offsets;
}

/// How many cells the innermost loops visit without a gap, on the side that `step` names.
inline std::int64_t dense_cells(const map::Loops& loops, std::int64_t map::Loop::* step,
                                std::int64_t cell_bytes) {
  std::int64_t cells = 1;
  for (std::size_t i = loops.size(); i-- > 0 && loops[i].*step == cells * cell_bytes;) {
    cells *= loops[i].count;
  }
  return cells;
}

/// How many bytes the part writes without a gap.
inline std::int64_t dense_dst_bytes(const Part& part) {
  return dense_cells(part.loops, &map::Loop::dst_step, part.dst_cell_bytes) * part.dst_cell_bytes;
}

/// Keeps some iterations of a loop. Unlike map::narrow(), it keeps the loop if only one is left.
inline void cut_loop(Part& part, std::size_t index, Interval iterations) {
  map::Loop& loop = part.loops[index];
  part.dst += iterations.lo * loop.dst_step;
  part.src += iterations.lo * loop.src_step;
  loop.count = iterations.size();
}

/// The part that writes the most cells in a period.
Part& largest(Parts parts, std::size_t depth);

/// The bytes of a block that one period counts for.
std::int64_t weight_of(Parts parts, std::size_t depth);

/// The destination offsets of the first period, if the parts leave no gap in it. Otherwise empty.
Interval dense_period(Parts parts, std::size_t depth);

}  // namespace restride::cpu

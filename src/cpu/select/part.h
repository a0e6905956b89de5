#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/schedule.h"

// The geometry of scheduling. Parts that are scheduled together *share* their first `depth` loops:
// those have the same counts in all of them, and for one destination the same steps there. The
// other loops are a part's own, and what those cover in one iteration of the shared ones is a
// *period*.

namespace restride::cpu {

/// Some of a piece's cells.
struct Part : map::Walk {
  Base to;
  Base from;
  std::int64_t dst_cell_bytes;
  std::int64_t src_cell_bytes;
  /// Null for a plain copy.
  const Conversion* conversion;
  std::uint32_t piece;

  /// Null unless masks do all of the conversion.
  const Masks* masks() const {
    return conversion != nullptr && conversion->masks ? &*conversion->masks : nullptr;
  }
  bool needs_stages() const { return conversion != nullptr && !conversion->masks; }
  /// What a cell takes of a block. A conversion also needs room for what it makes on the way.
  std::int64_t cell_weight() const {
    return conversion == nullptr ? dst_cell_bytes
                                 : std::max(dst_cell_bytes, conversion->all_cell_bytes / 2);
  }
  bool is_constant() const {
    return !from.is_scratch && from.buffer.space == plan::Buffer::kConstants;
  }
};

using Parts = std::span<Part>;

/// The cells that are neighbours on both sides: the innermost loop, or else one cell.
struct Run {
  std::int64_t cells;
  /// How many loops lie outside it.
  std::size_t outer_loops;
};

inline Run run_of(const Part& part) {
  const std::size_t loops = part.loops.size();
  const bool dense = loops > 0 && part.loops.back().dst_step == part.dst_cell_bytes &&
                     part.loops.back().src_step == part.src_cell_bytes;
  return dense ? Run{part.loops.back().count, loops - 1} : Run{1, loops};
}

inline bool is_repeat(const map::Loop& loop) { return loop.src_step == 0; }

inline bool is_shorter(const map::Loop& a, const map::Loop& b) { return a.count < b.count; }

inline Stride stride_of(const map::Loop& loop) {
  return {loop.count, loop.dst_step, loop.src_step};
}

/// In one period.
inline std::int64_t own_cells(const Part& part, std::size_t depth) {
  std::int64_t cells = 1;
  for (std::size_t i = depth; i < part.loops.size(); ++i) cells *= part.loops[i].count;
  return cells;
}

/// How many cells in the order of the loops are neighbours on one side.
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

/// Keeps some turns of a loop. Unlike map::narrow(), it leaves a loop of one turn in its place.
inline void cut_loop(Part& part, std::size_t index, Interval turns) {
  map::Loop& loop = part.loops[index];
  part.dst += turns.lo * loop.dst_step;
  part.src += turns.lo * loop.src_step;
  loop.count = turns.size();
}

/// The destination offsets of the first period.
inline Interval own_footprint(const Part& part, std::size_t depth) {
  Interval offsets = {part.dst, part.dst + part.dst_cell_bytes};
  for (std::size_t i = depth; i < part.loops.size(); ++i) {
    offsets.hi += (part.loops[i].count - 1) * part.loops[i].dst_step;
  }
  return offsets;
}

/// Whether rows so far apart fall in so few sets of the L1 cache that they evict each other.
constexpr bool aliases(std::int64_t step) { return step % 512 == 0; }

/// A length near `wanted` that cuts a loop of `count` into stretches of which the last is not much
/// shorter. Where there is room, so many of `step` make whole cache lines.
std::int64_t even_cut(std::int64_t count, std::int64_t wanted, std::int64_t step);

/// The part with the most cells in a period.
Part& largest(Parts parts, std::size_t depth);

/// What one period takes of a block.
std::int64_t weight_of(Parts parts, std::size_t depth);

/// The first period's destination offsets if the parts write all of those; else empty.
Interval dense_period(Parts parts, std::size_t depth);

/// Removes and returns the first *cluster* of parts that are sorted by destination: those whose
/// periods interleave.
Parts take_cluster(Parts& parts, std::size_t depth);

/// Cuts a cluster into sets, each sorted by destination, that share one more loop.
std::vector<std::vector<Part>> share_next_loop(Parts cluster, std::size_t depth);

}  // namespace restride::cpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/conversion.h"
#include "cpu/kernels/kernels.h"
#include "plan/program.h"

// A target that sums, cut up for the CPU. Its *totals* are dense cells of the target's sum_dtype,
// and a block is a range of them. A block takes all its terms before the next begins, so the totals
// never leave the cache, and each gets its terms in the same order on any number of threads.
//
// A run-time start may move a term anywhere in the target. So, unlike the moves of a copy, the
// terms are clipped to each block when the plan runs.

namespace restride::cpu {

/// A piece or an addend of a target that sums. Its destination offsets count bytes of totals.
struct SumTerm {
  /// The vector kernels read only the base. The scalar ones also need the rest.
  struct Parameters : SumParameters {
    CellOps cell_ops;
    DType source_dtype;
    DType sum_dtype;
    SumMode mode;
  };

  struct OrderedLoop {
    BoxLoop loop;
    /// Its index among the loops of `walk`. For a repeat of an addend, it is their number.
    std::size_t depth;
  };

  map::Walk walk;
  /// Entry i is how far the loops of `walk` from i on reach in the destination.
  detail::SmallVector<std::int64_t, 6> reaches;
  /// The loops of `walk` and the repeats, in the order in which they run, outermost first.
  detail::SmallVector<OrderedLoop, 6> order;
  Parameters parameters;
  Kernel kernel;
};

struct SumSchedule {
  struct Addend {
    SumTerm term;
    /// Writes the signs that the term reads, unless an earlier addend has left them there.
    std::optional<SumTerm> signs;
  };

  /// It outlives the schedule.
  const plan::Target* target;
  /// One for each of the target's pieces, and one for each of its addends.
  std::vector<SumTerm> pieces;
  std::vector<Addend> addends;
  /// The cast from the totals to the target. If it is empty, the target's cells hold the totals.
  std::vector<CellKernel> rounding;
  std::int64_t cost_per_cell;
  std::int64_t block_cells;
};

}  // namespace restride::cpu

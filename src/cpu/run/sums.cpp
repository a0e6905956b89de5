#include "cpu/run/sums.h"

#include <algorithm>

#include "cpu/schedule.h"
#include "cpu/tuning.h"
#include "runtime/scratch.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

using BoxLoops = detail::SmallVector<BoxLoop, 8>;

/// Runs three loops or more. The kernel takes the last three.
void run_loops(const BoxLoop* loops, std::size_t count, char* dst, const char* src, Kernel kernel,
               const void* parameters) {
  if (count == 3) return kernel(dst, src, {loops[0], loops[1], loops[2]}, parameters);
  for (std::int64_t i = 0; i < loops->count; ++i) {
    run_loops(loops + 1, count - 1, dst + i * loops->dst_step, src + i * loops->src_step, kernel,
              parameters);
  }
}

/// If the innermost loop is short, moves a longer one inside it. That is never a repeat, since the
/// order of the repeats decides the bits of a sum.
void lengthen_row(BoxLoops& loops) {
  const BoxLoop& row = loops.back();
  const BoxLoop& outer = loops.end()[-2];
  // The kernel holds a short row in registers while it takes many repeats that follow each other.
  const bool is_held = outer.dst_step == 0 && outer.count >= kMinSummedRowCells &&
                       outer.src_step == row.count * row.src_step;
  if (row.count >= kMinSummedRowCells || is_held) return;
  for (BoxLoop* loop = loops.end() - 1; loop != loops.begin();) {
    --loop;
    if (loop->dst_step != 0 && loop->count >= kMinSummedRowCells) {
      std::rotate(loop, loop + 1, loops.end());
      return;
    }
  }
}

/// Applies the cells of one term that land in one block.
class TermClipper {
 public:
  /// `block` holds the offsets of the totals at `totals`. Their signs lie likewise at `signs`.
  TermClipper(const SumTerm& term, char* totals, Interval block, const char* source,
              const char* signs)
      : term_(term), totals_(totals), block_(block), source_(source), parameters_(term.parameters) {
    parameters_.totals = totals;
    parameters_.signs = signs;
  }

  /// Runs the iterations of the loop at `depth` that lie wholly in the block. The one at each end
  /// may lie partly in it, and is clipped at the next depth.
  void clip(std::size_t depth, std::int64_t dst, std::int64_t src) const {
    if (depth == term_.walk.loops.size()) return run(depth, 1, dst, src);
    const map::Loop& loop = term_.walk.loops[depth];
    const Interval block = block_.shifted(-dst);
    const std::int64_t inner_reach = term_.reaches[depth + 1];
    const std::int64_t lo = block.lo <= 0 ? 0 : ceil_div(block.lo, loop.dst_step);
    const std::int64_t hi =
        term_.reaches[depth] < block.hi
            ? loop.count
            : std::max(lo, floor_div(block.hi - 1 - inner_reach, loop.dst_step) + 1);
    if (lo < hi) run(depth, hi - lo, dst + lo * loop.dst_step, src + lo * loop.src_step);
    for (const std::int64_t edge : {lo - 1, hi}) {
      const std::int64_t first = edge * loop.dst_step;
      if (edge >= 0 && edge < loop.count && block.meets({first, first + inner_reach + 1})) {
        clip(depth + 1, dst + first, src + edge * loop.src_step);
      }
    }
  }

 private:
  /// Runs `count` iterations of the loop at `depth`, with all loops inside it and all repeats.
  void run(std::size_t depth, std::int64_t count, std::int64_t dst, std::int64_t src) const {
    constexpr BoxLoop kOnce = {1, 0, 0};
    BoxLoops loops = {kOnce, kOnce, kOnce};
    for (const SumTerm::OrderedLoop& ordered : term_.order) {
      BoxLoop loop = ordered.loop;
      if (ordered.depth == depth && loop.dst_step != 0) loop.count = count;
      if (ordered.depth >= depth && loop.count > 1) loops.push_back(loop);
    }
    lengthen_row(loops);
    const std::size_t used = std::max<std::size_t>(loops.size() - 3, 3);
    run_loops(loops.end() - used, used, totals_ + (dst - block_.lo), source_ + src, term_.kernel,
              &parameters_);
  }

  const SumTerm& term_;
  char* totals_;
  Interval block_;
  const char* source_;
  SumTerm::Parameters parameters_;
};

void apply(const SumTerm& term, char* totals, Interval block, const char* source,
           const char* signs = nullptr) {
  if (term.walk.dst >= block.hi || term.walk.dst + term.reaches[0] < block.lo) return;
  TermClipper(term, totals, block, source, signs).clip(0, term.walk.dst, term.walk.src);
}

void run_block(const SumSchedule& sum, const Addresses& addresses, Interval cells, char* memory) {
  const plan::Target& target = *sum.target;
  // The first holds the totals and the second their signs. The rounding then alternates between
  // them.
  char* const scratch[] = {memory, memory + kBlockBytes};
  const std::int64_t total_bytes = target.sum_dtype.size();
  const Interval block = {cells.lo * total_bytes, cells.hi * total_bytes};
  char* const dst =
      addresses.target(target.buffer) + target.footprint.lo + cells.lo * target.dtype.size();
  char* const totals = sum.rounding.empty() ? dst : scratch[0];

  for (std::size_t i = 0; i < sum.pieces.size(); ++i) {
    apply(sum.pieces[i], totals, block, addresses.source(target.pieces[i].source));
  }
  for (std::size_t i = 0; i < sum.addends.size(); ++i) {
    const plan::Addend& addend = target.addends[i];
    if (const auto& signs = sum.addends[i].signs; signs && addend.signs) {
      apply(*signs, scratch[1], block, addresses.source(addend.signs->buffer));
    }
    const std::int64_t shift =
        addresses.shift(addend.dst_shift_list) / target.dtype.size() * total_bytes;
    apply(sum.addends[i].term, totals, block.shifted(-shift), addresses.source(addend.source),
          scratch[1]);
  }

  for (std::size_t i = 0; i < sum.rounding.size(); ++i) {
    const CellKernel& cast = sum.rounding[i];
    cast.kernel(i + 1 == sum.rounding.size() ? dst : scratch[1 - i % 2], scratch[i % 2],
                {{1, 0, 0}, {1, 0, 0}, cast.row(cells.size())}, &cast.parameters);
  }
}

}  // namespace

void run_sum(const SumSchedule& sum, const Addresses& addresses) {
  const std::int64_t cells = sum.target->cells;
  const std::int64_t cost = cells * sum.cost_per_cell;
  const std::int64_t block_cost = sum.block_cells * sum.cost_per_cell;
  runtime::share_out(cost, runtime::threads_for(cost), [&](Interval costs) {
    const runtime::Scratch scratch;
    const Interval blocks = blocks_in(costs, block_cost, ceil_div(cells, sum.block_cells));
    for (std::int64_t block = blocks.lo; block < blocks.hi; ++block) {
      const std::int64_t first = block * sum.block_cells;
      run_block(sum, addresses, {first, std::min(first + sum.block_cells, cells)}, scratch.data());
    }
  });
}

}  // namespace restride::cpu

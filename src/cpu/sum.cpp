#include "cpu/sum.h"

#include <algorithm>

#include "cpu/schedule.h"
#include "runtime/scratch.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

/// Blocks of long sums are smaller, so that there are some for each thread.
constexpr std::int64_t kMaxBlockCost = 512 << 10;
constexpr std::int64_t kMinBlockCells = 64;

/// All of a target's signs, as a piece.
plan::Piece signs_piece(const plan::Target& target, const plan::Signs& signs) {
  map::Walk all = {target.footprint.lo, signs.offset, {}};
  all.loops.push_back({target.cells, target.dtype.size(), signs.dtype.size()});
  map::tidy(all);
  return {all, signs.buffer, signs.dtype, {}};
}

bool are_same(const plan::Signs& a, const plan::Signs& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.dtype == b.dtype;
}

std::int64_t cost_per_cell(const plan::Target& target) {
  std::int64_t terms = target.cells;
  for (const plan::Addend& addend : target.addends) {
    terms = size_sum(terms, map::cell_count(addend) * map::cell_count({0, 0, addend.repeats}));
  }
  return ceil_div(terms, target.cells) * target.sum_dtype.size();
}

}  // namespace

Sum::Sum(const plan::Target& target) : target_(target), cost_per_cell_(cost_per_cell(target)) {
  pieces_.reserve(target.pieces.size());
  for (const plan::Piece& piece : target.pieces) {
    pieces_.emplace_back(target, piece, map::Loops(), SumMode::kStart);
  }
  std::optional<plan::Signs> held;
  for (const plan::Addend& addend : target.addends) {
    const SumMode mode = addend.signs ? SumMode::kAddSigned : SumMode::kAdd;
    addends_.push_back({SumTerm(target, addend, addend.repeats, mode), std::nullopt});
    if (!addend.signs || (held && are_same(*held, *addend.signs))) continue;
    held = addend.signs;
    addends_.back().signs.emplace(target, signs_piece(target, *addend.signs), map::Loops(),
                                  SumMode::kSign);
  }
  if (target.sum_dtype != target.dtype) {
    CellOps cast;
    cast.push({CellOp::kCast, target.dtype.kind()});
    rounding_ = Conversion(cast, target.sum_dtype).stages;
  }

  // A block of whole planes or rows cuts the terms into the fewest boxes.
  const std::int64_t total_bytes = target.sum_dtype.size();
  const std::int64_t most_cells =
      std::clamp(kMaxBlockCost / cost_per_cell_, kMinBlockCells, kBlockBytes / total_bytes);
  std::int64_t period = 1;
  for (const Addend& addend : addends_) {
    for (const map::Loop& loop : addend.term.loops()) {
      const std::int64_t step = loop.dst_step / total_bytes;
      if (step <= most_cells) period = std::max(period, step);
    }
  }
  block_cells_ = most_cells / period * period;
}

void Sum::run(const Addresses& addresses) const {
  const std::int64_t cost = target_.cells * cost_per_cell_;
  const std::int64_t block_cost = block_cells_ * cost_per_cell_;
  runtime::share_out(cost, runtime::threads_for(cost), [&](Interval costs) {
    const runtime::Scratch scratch;
    const Interval blocks = blocks_in(costs, block_cost, ceil_div(target_.cells, block_cells_));
    for (std::int64_t block = blocks.lo; block < blocks.hi; ++block) {
      const std::int64_t first = block * block_cells_;
      run_block(addresses, {first, std::min(first + block_cells_, target_.cells)}, scratch.data());
    }
  });
}

void Sum::run_block(const Addresses& addresses, Interval cells, char* memory) const {
  char* const scratch[] = {memory, memory + kBlockBytes};
  const std::int64_t total_bytes = target_.sum_dtype.size();
  const Interval block = {cells.lo * total_bytes, cells.hi * total_bytes};
  char* const dst =
      addresses.target(target_.buffer) + target_.footprint.lo + cells.lo * target_.dtype.size();
  char* const totals = rounding_.empty() ? dst : scratch[0];

  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    pieces_[i].apply(totals, block, addresses.source(target_.pieces[i].source));
  }
  for (std::size_t i = 0; i < addends_.size(); ++i) {
    const plan::Addend& addend = target_.addends[i];
    if (const auto& signs = addends_[i].signs; signs && addend.signs) {
      signs->apply(scratch[1], block, addresses.source(addend.signs->buffer));
    }
    const std::int64_t shift =
        addresses.shift(addend.dst_shift_list) / target_.dtype.size() * total_bytes;
    addends_[i].term.apply(totals, block.shifted(-shift), addresses.source(addend.source),
                           scratch[1]);
  }

  for (std::size_t i = 0; i < rounding_.size(); ++i) {
    const Stage& stage = rounding_[i];
    stage.kernel(i + 1 == rounding_.size() ? dst : scratch[1 - i % 2], scratch[i % 2],
                 {{1, 0, 0}, {1, 0, 0}, stage.row(cells.size())}, &stage.parameters);
  }
}

}  // namespace restride::cpu

#include "cpu/blocking/sums.h"

#include <algorithm>

#include "cpu/select/conversions.h"
#include "cpu/select/sum_terms.h"
#include "cpu/tuning.h"

namespace restride::cpu {
namespace {

/// A piece that reads the sign of each of the target's cells.
plan::Piece signs_piece(const plan::Target& target, const plan::Signs& signs) {
  map::Walk all = {target.footprint.lo, signs.offset, {}};
  all.loops.push_back({target.cells, target.dtype.size(), signs.dtype.size()});
  map::tidy(all);
  return {all, signs.buffer, signs.dtype, {}};
}

bool are_same(const plan::Signs& a, const plan::Signs& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.dtype == b.dtype;
}

std::vector<SumSchedule::Addend> addends_of(const plan::Target& target) {
  std::vector<SumSchedule::Addend> addends;
  addends.reserve(target.addends.size());
  std::optional<plan::Signs> held;
  for (const plan::Addend& addend : target.addends) {
    const SumMode mode = addend.signs ? SumMode::kAddSigned : SumMode::kAdd;
    addends.push_back({make_sum_term(target, addend, addend.repeats, mode), std::nullopt});
    if (!addend.signs || (held && are_same(*held, *addend.signs))) continue;
    held = addend.signs;
    addends.back().signs =
        make_sum_term(target, signs_piece(target, *addend.signs), {}, SumMode::kSign);
  }
  return addends;
}

std::int64_t cost_per_cell(const plan::Target& target) {
  std::int64_t terms = target.cells;
  for (const plan::Addend& addend : target.addends) {
    terms = size_sum(terms, map::cell_count(addend) * map::cell_count({0, 0, addend.repeats}));
  }
  return ceil_div(terms, target.cells) * target.sum_dtype.size();
}

/// A block of whole planes or whole rows cuts the terms into the fewest boxes.
std::int64_t block_cells(const SumSchedule& sum) {
  const std::int64_t total_bytes = sum.target->sum_dtype.size();
  const std::int64_t most_cells = std::clamp(kMaxSumBlockCost / sum.cost_per_cell,
                                             kMinSumBlockCells, kBlockBytes / total_bytes);
  std::int64_t granule = 1;
  for (const SumSchedule::Addend& addend : sum.addends) {
    for (const map::Loop& loop : addend.term.walk.loops) {
      const std::int64_t cells = loop.dst_step / total_bytes;
      if (cells <= most_cells) granule = std::max(granule, cells);
    }
  }
  // The kernels take whole vectors of totals fastest.
  if (granule == 1) granule = kMinSumBlockCells;
  return most_cells / granule * granule;
}

}  // namespace

SumSchedule schedule_sum(const plan::Target& target) {
  SumSchedule sum = {&target, {}, addends_of(target), {}, cost_per_cell(target), 0};
  sum.pieces.reserve(target.pieces.size());
  for (const plan::Piece& piece : target.pieces) {
    sum.pieces.push_back(make_sum_term(target, piece, {}, SumMode::kStart));
  }
  if (target.sum_dtype != target.dtype) {
    CellOps cast;
    cast.push({CellOp::kCast, target.dtype.kind()});
    sum.rounding = make_conversion(cast, target.sum_dtype).cell_kernels;
  }
  sum.block_cells = block_cells(sum);
  return sum;
}

}  // namespace restride::cpu

#include "cpu/select/rows.h"

#include <algorithm>
#include <bit>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

/// Whether the part's innermost loop repeats one cell, in a way that suits the fill kernel.
bool is_fill(const Part& part) {
  if (part.conversion != nullptr || part.loops.empty()) return false;
  const std::int64_t cell = part.dst_cell_bytes;
  const map::Loop& row = part.loops.back();
  return is_repeat(row) && row.dst_step == cell &&
         (is_register_width(cell) || (cell < kCacheLineBytes && row.count >= kMinDoubledRepeats));
}

/// Whether the part's cells, or one copy of them, might already lie at its destination.
bool may_lie_in_place(const Part& part) {
  const auto keeps_pace = [](const map::Loop& loop) {
    return is_repeat(loop) || loop.src_step == loop.dst_step;
  };
  return !part.to.is_scratch &&
         (part.from.is_scratch || std::all_of(part.loops.begin(), part.loops.end(), keeps_pace));
}

}  // namespace

std::int64_t stores_for(std::int64_t row_bytes) {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  if (row_bytes >= vector_bytes) {
    return (row_bytes + vector_bytes - 1) >>
           std::countr_zero(static_cast<std::uint64_t>(vector_bytes));
  }
  return is_register_width(row_bytes) ? 1 : 2;
}

double store_cycles(std::int64_t bytes, std::int64_t step) {
  const std::int64_t either = step | kStoreBoundaryBytes;
  const std::int64_t alignment = either & -either;
  if (alignment >= bytes) return 1;
  const double crossing = static_cast<double>(bytes - alignment) / kStoreBoundaryBytes;
  const double odd = alignment >= 4 ? 0 : alignment == 2 ? 0.5 : 0.75;
  return 1 + crossing * ((1 - odd) * kCrossingStoreCycles + odd * kOddCrossingStoreCycles - 1);
}

PlainRows::PlainRows(Parts parts) {
  for (Part part : parts) {
    merge_rows_into_cells(part);
    add(part);
  }
}

void PlainRows::add(const Part& merged) {
  const bool fills = is_fill(merged);
  const std::int64_t row_bytes = (fills ? merged.loops.back().count : 1) * merged.dst_cell_bytes;
  std::int64_t rows = 1;
  std::int64_t steps = row_bytes;
  for (std::size_t i = 0; i + fills < merged.loops.size(); ++i) {
    rows *= merged.loops[i].count;
    steps |= merged.loops[i].dst_step;
  }
  const std::int64_t per_row = stores_for(row_bytes);
  bytes += rows * row_bytes;
  stores += rows * (per_row + fills);

  // A long row or a fill aligns all its stores but the first and the last.
  const std::int64_t unaligned =
      per_row > kMaxUnrolledChunks || fills ? std::min<std::int64_t>(per_row, 2) : per_row;
  const auto width =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(row_bytes)));
  const double penalty =
      store_cycles(std::min<std::int64_t>(width, kernels().vector_bytes), steps) - 1;
  cycles += static_cast<double>(rows * (per_row + fills)) +
            static_cast<double>(rows * unaligned) * penalty;
}

bool PlainRows::is_slow() const {
  return stores >= kMinStoresWorthPlanning &&
         bytes < stores * kFastEighthsOfVector * kernels().vector_bytes / 8;
}

std::optional<Background> propose_background(Parts cluster) {
  const Part* constant = nullptr;
  double replaced_cycles = 0;
  for (const Part& part : cluster) {
    if (!part.is_constant()) {
      // In a run in place, the fill would destroy cells that lie where they belong.
      if (may_lie_in_place(part)) return std::nullopt;
      continue;
    }
    if (constant != nullptr && constant->src != part.src) return std::nullopt;
    constant = &part;
    // A constant's rows are never dense in the source, so there is nothing to merge.
    replaced_cycles += kCallCycles + PlainRows(part).cycles;
  }
  const Interval all = dense_period(cluster, 0);
  if (constant == nullptr || all.empty()) return std::nullopt;
  Part fill = *constant;
  fill.dst = all.lo;
  fill.loops = {{all.size() / fill.dst_cell_bytes, fill.dst_cell_bytes, 0}};
  const double cycles = kCallCycles + PlainRows(fill).cycles;
  return Background{std::move(fill), cycles, replaced_cycles};
}

void add_rows(BlockBuilder& block, const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  const std::size_t loops = part.loops.size();
  if (is_fill(part)) {
    block.add_rows(part, loops - 1, box_loop_of(part.loops.back()), kernels().fill, nullptr);
    return block.note(part, kFill);
  }
  const bool is_long = cell > kMaxUnrolledChunks * kernels().vector_bytes;
  if (is_long && part.finish() == Finish::kCarryingMasks && !block.streams(part)) {
    // A kernel for this one type negates a vector in one instruction, where masks take five.
    const CellKernel& negate = part.conversion->cell_kernels[0];
    block.add_rows(part, loops, negate.row(cell / negate.dst_bytes), negate.kernel, nullptr);
    return block.note(part, kConvert);
  }
  const RowsVariant variant = part.conversion == nullptr        ? RowsVariant::kCopy
                              : part.finish() == Finish::kMasks ? RowsVariant::kMasked
                                                                : RowsVariant::kCarrying;
  const Kernel kernel =
      block.streams(part) ? kernels().streamed_rows(variant) : kernels().rows(variant, cell);
  block.add_rows(part, loops, {cell, 1, 1}, kernel, part.masks()).may_be_in_place =
      part.conversion == nullptr && map::has_equal_steps(part);
  if (block.streams(part)) block.note(part, kStreamed);
  if (!part.to.is_scratch && !part.from.is_scratch) block.note(part, kRows);
}

}  // namespace restride::cpu

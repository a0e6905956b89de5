#include "cpu/select/rows.h"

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

}  // namespace

std::int64_t stores_for(std::int64_t row_bytes) {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  if (row_bytes >= vector_bytes) return (row_bytes + vector_bytes - 1) / vector_bytes;
  return is_register_width(row_bytes) ? 1 : 2;
}

PlainRows::PlainRows(Parts parts) {
  for (Part part : parts) {
    merge_rows_into_cells(part);
    const bool fills = is_fill(part);
    const std::int64_t row_cells = fills ? part.loops.back().count : 1;
    const std::int64_t rows = own_cells(part, 0) / row_cells;
    bytes += rows * row_cells * part.dst_cell_bytes;
    cycles += static_cast<double>(rows * (stores_for(row_cells * part.dst_cell_bytes) + fills));
  }
}

bool PlainRows::is_slow() const {
  return cycles >= kMinCyclesWorthPlanning && bytes < static_cast<std::int64_t>(cycles) *
                                                          kFastEighthsOfVector *
                                                          kernels().vector_bytes / 8;
}

void add_rows(BlockBuilder& block, const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  const std::size_t loops = part.loops.size();
  if (is_fill(part)) {
    block.add_rows(part, loops - 1, box_loop_of(part.loops.back()), kernels().fill, nullptr);
    return block.note(part, kFill);
  }
  const RowsVariant variant =
      part.conversion != nullptr ? RowsVariant::kMasked : RowsVariant::kCopy;
  const Kernel kernel =
      block.streams(part) ? kernels().streamed_rows(variant) : kernels().rows(variant, cell);
  block.add_rows(part, loops, {cell, 1, 1}, kernel, part.masks()).may_be_in_place =
      part.conversion == nullptr && map::has_equal_steps(part);
  if (block.streams(part)) block.note(part, kStreamed);
  if (!part.to.is_scratch && !part.from.is_scratch) block.note(part, kRows);
}

}  // namespace restride::cpu

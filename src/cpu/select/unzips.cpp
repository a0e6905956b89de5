#include "cpu/select/unzips.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "cpu/kernel_set.h"

#include "cpu/select/zips.h"

namespace restride::cpu {
namespace {

/// Nothing if the records that a square of this side needs from one window do not fit in it.
std::optional<UnzipTable> unzip_table(const map::Loop& columns, const map::Loop& records,
                                      std::int64_t cell_bytes, int side) {
  const std::int64_t per_window = kLaneBytes / side / cell_bytes;
  const map::Loop window = {per_window, cell_bytes, records.src_step};
  const Interval read = map::src_footprint({0, 0, {columns, window}}, cell_bytes);
  const std::int64_t window_step = per_window * records.src_step;
  // A window also loads some spare bytes. To stay inside the input, those of each half of the
  // square must lie among the records of the other half.
  const std::int64_t spare = kLaneBytes - read.size();
  if (spare < 0 || spare > side / 2 * std::abs(window_step)) return std::nullopt;

  UnzipTable table = {.indexes = {},
                      .offsets = {read.lo, read.lo - spare},
                      .window_step = window_step,
                      .records_per_vector = kernels().vector_bytes / cell_bytes,
                      .masks = {}};
  if (window_step < 0) std::swap(table.offsets[0], table.offsets[1]);
  for (int half = 0; half < 2; ++half) {
    for (std::int64_t i = 0; i < columns.count * per_window * cell_bytes; ++i) {
      const std::int64_t cell = i / cell_bytes;
      table.indexes[half][i] = cell / per_window * columns.src_step +
                               cell % per_window * records.src_step + i % cell_bytes -
                               table.offsets[half];
    }
  }
  return table;
}

}  // namespace

std::optional<Unzip> propose_unzip(const Part& part) {
  const std::int64_t cell = part.src_cell_bytes;
  if (!kernels().has_lookup || !is_register_width(cell) || part.loops.size() < 2) {
    return std::nullopt;
  }
  const map::Loop& records = part.loops.back();
  const std::int64_t per_vector = kernels().vector_bytes / cell;
  if (records.dst_step != part.dst_cell_bytes || is_repeat(records) || records.count < per_vector) {
    return std::nullopt;
  }
  for (std::size_t i = part.loops.size() - 1; i-- > 0;) {
    const map::Loop& columns = part.loops[i];
    if (is_repeat(columns) || columns.count > kLaneBytes) continue;
    for (auto side = static_cast<int>(std::bit_ceil(static_cast<unsigned>(columns.count)));
         side * cell <= kLaneBytes; side *= 2) {
      const Kernel kernel = kernels().unzip(side, part.finish());
      std::optional<UnzipTable> table = unzip_table(columns, records, cell, side);
      if (kernel == nullptr || !table) continue;
      if (const Masks* masks = part.masks()) table->masks = *masks;
      // A load that has a line to itself takes twice as long.
      const std::int64_t loads = side * kernels().vector_bytes / kLaneBytes *
                                 (std::abs(records.src_step) < kCacheLineBytes ? 1 : 2);
      const auto per_square = static_cast<double>(
          loads + square_instructions(side) +
          columns.count * std::max<std::int64_t>(part.dst_cell_bytes / cell, 1));
      const std::int64_t calls = map::cell_count(part) / columns.count / records.count;
      const auto squares = static_cast<double>(ceil_div(records.count, per_vector));
      return Unzip{kernel, *table, i,
                   static_cast<double>(calls) *
                       (kCallCycles + squares * per_square * kCyclesPerInstruction)};
    }
  }
  return std::nullopt;
}

void add_unzip(BlockBuilder& block, Part part, const Unzip& unzip) {
  const std::int64_t cell = part.dst_cell_bytes;
  const map::Loop* columns = &part.loops[unzip.column_loop];
  Box box = {box_loop_of(*columns), box_loop_of(part.loops.back()), {1, cell, cell}};
  if (!part.from.is_scratch) box.next_src = block.options().next_src;
  box.dst_ahead = block.options().dst_ahead(part);
  part.loops.erase(columns);
  part.loops.pop_back();
  block.add_box(part, box, unzip.kernel, block.keep(unzip.table));
  block.note(part, kUnzip);
}

}  // namespace restride::cpu

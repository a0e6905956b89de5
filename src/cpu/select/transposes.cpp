#include "cpu/select/transposes.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/copies.h"
#include "cpu/select/rows.h"

namespace restride::cpu {
namespace {

/// The loop that is dense in the source, if the kernel can take the part as it lies.
std::optional<std::size_t> find_source_loop(const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  if (!is_register_width(cell) || part.loops.size() < 2) return std::nullopt;
  const map::Loop& across = part.loops.back();
  if (across.dst_step != cell || across.count * cell < kLaneBytes || is_repeat(across)) {
    return std::nullopt;
  }
  for (std::size_t i = part.loops.size() - 1; i-- > 0;) {
    const map::Loop& along = part.loops[i];
    if (std::abs(along.src_step) == cell && along.count * cell >= kLaneBytes &&
        std::max(along.count, across.count) * cell >= kernels().vector_bytes) {
      return i;
    }
  }
  return std::nullopt;
}

void add_squares(BlockBuilder& block, Part part, std::size_t source_loop) {
  if (part.conversion != nullptr)
    return add_through_scratch(block, std::move(part), Repeats::kKept);
  const std::int64_t cell = part.dst_cell_bytes;
  const bool source_aliases = aliases(part.loops.back().src_step);
  const map::Loop along = part.loops[source_loop];
  part.loops.erase(&part.loops[source_loop]);
  if (source_aliases && !part.from.is_scratch && !block.options().streams &&
      block.has_room(own_cells(part, 0) * along.count * cell)) {
    // The source's rows would evict each other before they are used up, so they are first copied to
    // scratch memory. A streamed pass gains more from prefetching them.
    part.loops.push_back(along);
    return add_through_scratch(block, std::move(part), Repeats::kKept);
  }
  Box box = {box_loop_of(along), box_loop_of(part.loops.back()), {1, cell, cell}};
  if (!part.from.is_scratch) box.next_src = block.options().next_src;
  if (along.src_step < 0) {
    part.dst += (along.count - 1) * along.dst_step;
    part.src += (along.count - 1) * along.src_step;
    box.planes = {along.count, -along.dst_step, cell};
  }
  SquareOrder order = !source_aliases && aliases(along.dst_step) ? SquareOrder::kDestinationRows
                                                                 : SquareOrder::kSourceRows;
  if (box.rows.count * cell < kernels().vector_bytes) order = SquareOrder::kNarrowDestinationRows;
  part.loops.pop_back();
  block.add_box(part, box, kernels().transpose(cell, order), nullptr);
  block.note(part, kTranspose);
}

map::Loops joined(std::initializer_list<map::Loops> lists) {
  map::Loops loops;
  for (const map::Loops& list : lists) {
    for (const map::Loop& loop : list) loops.push_back(loop);
  }
  return loops;
}

}  // namespace

std::optional<Transpose> propose_transpose(const Part& part) {
  const std::optional<std::size_t> source_loop = find_source_loop(part);
  if (!source_loop) return std::nullopt;
  const std::int64_t side = kLaneBytes / part.dst_cell_bytes;
  const std::int64_t along = part.loops[*source_loop].count;
  const std::int64_t across = part.loops.back().count;
  const std::int64_t box_bytes =
      round_up(along, side) * round_up(across, side) * part.dst_cell_bytes;
  const std::int64_t calls = map::cell_count(part) / along / across;
  const double per_call = kCallCycles + kTransposeCyclesPerVector * static_cast<double>(box_bytes) /
                                            kernels().vector_bytes;
  return Transpose{*source_loop, static_cast<double>(calls) * per_call};
}

void add_transpose(BlockBuilder& block, Part part, const Transpose& transpose) {
  add_squares(block, std::move(part), transpose.source_loop);
}

std::optional<Matrix> propose_matrix(const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  if (!is_register_width(cell) || part.loops.size() < 2) return std::nullopt;
  const auto reads_later = [](const map::Loop& a, const map::Loop& b) {
    return std::abs(a.src_step) > std::abs(b.src_step);
  };
  Matrix matrix;
  for (const map::Loop& loop : part.loops) {
    (is_repeat(loop) ? matrix.repeats : matrix.column_loops).push_back(loop);
  }
  map::Loops& columns = matrix.column_loops;
  if (columns.size() < 2) return std::nullopt;

  // The innermost loops pick the row, until they fill a vector. The loop with the shortest source
  // step must pick the column. If several tie, that is the innermost of them: otherwise collecting
  // the matrix would be a matrix again, without end.
  const map::Loop* nearest = columns.begin();
  for (const map::Loop& loop : columns) {
    if (!reads_later(loop, *nearest)) nearest = &loop;
  }
  const std::int64_t vector_bytes = kernels().vector_bytes;
  while (&columns.back() != nearest && matrix.rows * cell < vector_bytes) {
    matrix.rows *= columns.back().count;
    matrix.row_loops.insert(matrix.row_loops.begin(), columns.back());
    columns.pop_back();
  }
  if (matrix.rows == 1 || std::abs(nearest->src_step) >= kCacheLineBytes) return std::nullopt;
  std::stable_sort(columns.begin(), columns.end(), reads_later);
  for (const map::Loop& loop : columns) matrix.columns *= loop.count;
  matrix.padded_rows = std::max(matrix.rows, vector_bytes / cell);
  matrix.padded_columns = std::max(matrix.columns, kLaneBytes / cell);

  const std::int64_t row_cells = dense_cells(columns, &map::Loop::src_step, cell);
  const std::int64_t cells = matrix.rows * matrix.columns;
  // Cells that are not neighbours are collected by a shuffle, which loads all that lies between.
  const std::int64_t stores_in =
      row_cells > 1 ? cells / row_cells * stores_for(row_cells * cell)
                    : std::min(cells, cells * std::abs(columns.back().src_step) / vector_bytes);
  std::int64_t stores_out = matrix.columns * stores_for(matrix.rows * cell);
  for (const map::Loop& loop : matrix.repeats) stores_out *= loop.count;
  matrix.scratch_bytes = matrix.padded_rows * (matrix.columns + matrix.padded_columns) * cell;
  const std::int64_t vectors = matrix.padded_rows * matrix.padded_columns * cell / vector_bytes;
  matrix.cycles =
      static_cast<double>(stores_in + stores_out) +
      (kTransposeCyclesPerVector + kScratchCyclesPerVector) * static_cast<double>(vectors);
  return matrix;
}

void add_matrix(BlockBuilder& block, Part part, const Matrix& matrix) {
  const std::int64_t cell = part.dst_cell_bytes;
  part.loops = joined({matrix.repeats, matrix.row_loops, matrix.column_loops});
  Part collect = block.split_at_scratch(part, cell, Repeats::kKept);
  // The kernel reads the padding rows, but nothing uses what it makes of them.
  block.take_scratch((matrix.padded_rows - matrix.rows) * matrix.columns * cell);
  add_copy(block, std::move(collect));
  Part direct = part;
  merge_rows_into_cells(direct);
  if (const std::optional<std::size_t> source_loop = find_source_loop(direct)) {
    return add_squares(block, std::move(direct), *source_loop);
  }

  Part padded = part;
  padded.conversion = nullptr;
  padded.to = kScratch;
  padded.dst = block.take_scratch(matrix.padded_rows * matrix.padded_columns * cell);
  padded.loops = {{matrix.padded_columns, matrix.padded_rows * cell, cell},
                  {matrix.padded_rows, cell, matrix.columns * cell}};
  part.src = padded.dst;
  add_squares(block, std::move(padded), 0);

  // The part now reads the transposed matrix, in which rows are one cell apart.
  const std::size_t first_column_loop = part.loops.size() - matrix.column_loops.size();
  for (std::size_t i = 0; i < part.loops.size(); ++i) {
    std::int64_t& step = part.loops[i].src_step;
    step = i < first_column_loop ? step / matrix.columns : step * matrix.padded_rows;
  }
  add_copy(block, std::move(part));
}

std::optional<Panel> propose_panel(Parts parts, std::size_t depth) {
  const std::int64_t width = own_footprint(parts[0], depth).size();
  const auto is_column = [&](const Part& part) {
    return part.dst == parts[0].dst + (&part - parts.data()) * width &&
           own_footprint(part, depth).size() == width &&
           own_cells(part, depth) * part.dst_cell_bytes == width;
  };
  if (!is_register_width(width) || parts[0].loops[depth - 1].count * width < kLaneBytes ||
      !std::all_of(parts.begin(), parts.end(), is_column)) {
    return std::nullopt;
  }
  const std::int64_t periods = own_cells(parts[0], 0) / own_cells(parts[0], depth);
  const std::int64_t vectors =
      periods * round_up(std::ssize(parts) * width, kLaneBytes) / kernels().vector_bytes;
  return Panel{static_cast<double>(kPanelCyclesPerVector * vectors)};
}

void add_panel(BlockBuilder& block, Parts columns) {
  const BlockBuilder::ScratchScope scope(block);
  std::vector<Part> collects;
  for (Part& column : columns) {
    collects.push_back(block.split_at_scratch(column, column.dst_cell_bytes));
    collects.back().conversion = std::exchange(column.conversion, nullptr);
    block.note(column, kTranspose);
  }
  for (Part& collect : collects) add_copy(block, std::move(collect));
  // The columns now lie equally far apart, so one more loop makes the first stand for all.
  Part& panel = columns[0];
  panel.loops.push_back(
      {std::ssize(columns), columns[1].dst - panel.dst, columns[1].src - panel.src});
  add_copy(block, std::move(panel));
}

}  // namespace restride::cpu

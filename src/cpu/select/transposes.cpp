#include "cpu/select/transposes.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/copies.h"
#include "cpu/select/moves.h"
#include "cpu/select/rows.h"

namespace restride::cpu {
namespace {

bool reads_later(const map::Loop& a, const map::Loop& b) {
  return std::abs(a.src_step) > std::abs(b.src_step);
}

/// How many cells one row of a square holds, once they are widened to a power of two.
std::int64_t side_of(std::int64_t cell_bytes) {
  return kLaneBytes /
         static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(cell_bytes)));
}

/// How many windows hold one row of a square whose cells lie `step` apart.
std::int64_t windows_of(std::int64_t cell_bytes, std::int64_t step) {
  return ceil_div(side_of(cell_bytes), (kLaneBytes - cell_bytes) / step + 1);
}

/// The kernel that can take a part's innermost loop and `along` as its box, if there is one.
std::optional<TransposeVariant> variant_for(const Part& part, const map::Loop& along) {
  const std::int64_t cell = part.src_cell_bytes;
  const std::int64_t step = std::abs(along.src_step);
  const std::int64_t side = side_of(cell);
  const std::int64_t lanes = kernels().vector_bytes / kLaneBytes;
  const std::int64_t across = part.loops.back().count;
  if (step < cell || step >= kCacheLineBytes || along.count < side || across < side ||
      (along.count - 1) * step + cell < kLaneBytes ||
      windows_of(cell, step) > TransposeTable::kMaxWindows) {
    return std::nullopt;
  }
  TransposeVariant variant = !is_register_width(cell) ? TransposeVariant::kOddCells
                             : step == cell           ? TransposeVariant::kDense
                                                      : TransposeVariant::kSkipping;
  if (across < lanes * side) {
    if (variant != TransposeVariant::kDense || along.count < lanes * side) return std::nullopt;
    variant = TransposeVariant::kNarrow;
  }
  if (kernels().transpose(cell, variant, part.finish()) == nullptr) return std::nullopt;
  return variant;
}

void fill_windows(TransposeTable& table, std::int64_t cell_bytes, const BoxLoop& along) {
  const std::int64_t side = side_of(cell_bytes);
  const std::int64_t per_window = (kLaneBytes - cell_bytes) / along.src_step + 1;
  const std::int64_t last_start =
      std::max<std::int64_t>((side - 1) * along.src_step + cell_bytes - kLaneBytes, 0);
  table.windows = static_cast<int>(windows_of(cell_bytes, along.src_step));
  table.last_column = (along.count - 1) * along.src_step + cell_bytes - kLaneBytes;
  std::memset(table.indexes, kNoByte, sizeof table.indexes);
  for (std::int64_t cell = 0; cell < side; ++cell) {
    const std::int64_t window = cell / per_window;
    table.offsets[window] = std::min(window * per_window * along.src_step, last_start);
    for (std::int64_t byte = 0; byte < cell_bytes; ++byte) {
      table.indexes[window][cell * kLaneBytes / side + byte] =
          cell * along.src_step + byte - table.offsets[window];
    }
  }
}

void fill_packing(TransposeTable& table, std::int64_t cell_bytes) {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  const std::int64_t wide_bytes = kLaneBytes / side_of(cell_bytes);
  table.packed_bytes = vector_bytes / wide_bytes * cell_bytes;
  std::memset(table.pack_indexes, kNoByte, sizeof table.pack_indexes);
  for (std::int64_t i = 0; i < vector_bytes; ++i) {
    const std::int64_t packed = i < vector_bytes / 2 ? i : table.packed_bytes - vector_bytes + i;
    const std::int64_t wide = packed / cell_bytes * wide_bytes + packed % cell_bytes;
    table.pack_indexes[wide / kLaneBytes == i / kLaneBytes ? 0 : 1][i] = wide % kLaneBytes;
  }
}

/// A strip finishes the lines of one side at once, and comes back to those of the other. It must
/// not come back to rows that evict each other. Otherwise a strip along the source is faster,
/// unless the rows of the destination are the shorter ones and follow each other.
void choose_strips(TransposeTable& table, const Part& part, const Box& box) {
  const std::int64_t side = side_of(part.src_cell_bytes);
  const std::int64_t per_vector = kernels().vector_bytes / kLaneBytes * side;
  const bool source_aliases = aliases(box.rows.src_step);
  const bool has_short_destination_rows =
      box.planes.dst_step == box.rows.count * box.rows.dst_step &&
      box.rows.count < box.planes.count;
  table.cuts_along =
      !part.to.is_scratch &&
      (source_aliases || !(aliases(box.planes.dst_step) || has_short_destination_rows));
  const std::int64_t source_pitch = std::abs(box.rows.src_step);
  if (source_pitch < kNarrowSourceBytes) {
    // Such short rows are nearly one stretch of memory, so a strip takes them whole.
    table.cuts_along = false;
    table.squares_per_strip = ceil_div(kNarrowStripBytes, per_vector * source_pitch);
  } else if (table.cuts_along) {
    table.squares_per_strip = ceil_div(kCacheLineBytes, side * box.planes.src_step);
    table.prefetches_src = !part.from.is_scratch && !source_aliases;
  } else {
    table.squares_per_strip =
        part.to.is_scratch ? 1 : ceil_div(kCacheLineBytes, per_vector * part.dst_cell_bytes);
  }
  table.prefetches_dst = !part.to.is_scratch;
  table.lines_per_square =
      static_cast<int>(ceil_div(per_vector * side * box.planes.src_step, kCacheLineBytes));
}

/// Whether the rows of the source would evict each other before the kernel has used up their lines.
bool must_collect_source(const BlockBuilder& block, const Part& part, const map::Loop& along) {
  // A streamed pass gains more from prefetching them.
  if (part.from.is_scratch || block.options().streams ||
      part.loops.back().src_step % kCollectedStepBytes != 0)
    return false;
  const std::int64_t rows_per_square =
      kernels().vector_bytes / kLaneBytes * side_of(part.src_cell_bytes);
  return (rows_per_square > kCacheWays || aliases(along.dst_step) || part.loops.size() > 2) &&
         block.has_room(2 * own_cells(part, 0) * part.cell_weight());
}

/// Removes a transpose's two loops from the part, and returns them as a box that reads forwards.
Box take_box(const BlockBuilder& block, Part& part, std::size_t source_loop) {
  const map::Loop along = part.loops[source_loop];
  Box box = {box_loop_of(along),
             box_loop_of(part.loops.back()),
             {1, part.dst_cell_bytes, part.src_cell_bytes}};
  part.loops.pop_back();
  part.loops.erase(&part.loops[source_loop]);
  if (!part.from.is_scratch) box.next_src = block.options().next_src;
  if (along.src_step < 0) {
    part.dst += (along.count - 1) * along.dst_step;
    part.src += (along.count - 1) * along.src_step;
    box.planes = {along.count, -along.dst_step, -along.src_step};
  }
  return box;
}

/// All of a table but its strips.
TransposeTable table_for(const Part& part, const BoxLoop& along, TransposeVariant variant) {
  TransposeTable table = {};
  fill_windows(table, part.src_cell_bytes, along);
  if (variant == TransposeVariant::kOddCells) fill_packing(table, part.src_cell_bytes);
  if (const Masks* masks = part.masks()) table.masks = *masks;
  return table;
}

/// The bytes of each row that a streamed transpose takes at a time: whole cells, and whole lines.
std::int64_t strip_bytes(const Part& part) {
  // A strip must hold a square's row, and a cast of bytes to floats makes that four vectors.
  static_assert(kStreamedStripBytes >= std::int64_t{4} * kMaxVectorBytes);
  const std::int64_t least = std::lcm(part.dst_cell_bytes, kCacheLineBytes);
  return least == kCacheLineBytes
             ? std::min<std::int64_t>(kStreamedStripBytes,
                                      part.loops.back().count * part.dst_cell_bytes)
             : least;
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
  const std::int64_t cell = part.src_cell_bytes;
  // An odd cell of more than half a lane is moved faster by itself, as a row.
  if ((cell > kLaneBytes / 2 && cell != kLaneBytes) || part.loops.size() < 2) return std::nullopt;
  const map::Loop& across = part.loops.back();
  if (across.dst_step != part.dst_cell_bytes || is_repeat(across)) return std::nullopt;
  const std::int64_t side = side_of(cell);
  std::optional<Transpose> best;
  for (std::size_t i = part.loops.size() - 1; i-- > 0;) {
    const map::Loop& along = part.loops[i];
    const std::optional<TransposeVariant> variant = variant_for(part, along);
    if (!variant) continue;
    // After a cast, a vector may take several stores, or a narrower one.
    const std::int64_t vector_bytes = kernels().vector_bytes;
    const std::int64_t stored_bytes = vector_bytes * part.dst_cell_bytes / cell;
    const double storing = static_cast<double>(ceil_div(stored_bytes, vector_bytes)) *
                           store_cycles(std::min(stored_bytes, vector_bytes), along.dst_step);
    const auto more_windows = static_cast<double>(windows_of(cell, std::abs(along.src_step)) - 1);
    const double per_vector =
        kTransposeCyclesPerVector + kWindowCycles * more_windows + storing - 1;
    const std::int64_t lanes = round_up(along.count, side) * ceil_div(across.count, side);
    const std::int64_t calls = map::cell_count(part) / along.count / across.count;
    const double cycles = static_cast<double>(calls) *
                          (kCallCycles + per_vector * static_cast<double>(lanes * kLaneBytes) /
                                             kernels().vector_bytes);
    if (!best || cycles < best->cycles) best = {i, *variant, cycles};
  }
  return best;
}

void add_transpose(BlockBuilder& block, Part part, const Transpose& transpose) {
  if (must_collect_source(block, part, part.loops[transpose.source_loop])) {
    std::stable_sort(part.loops.begin(), part.loops.end(), reads_later);
    add_copy(block, block.split_at_scratch(part, part.src_cell_bytes, Repeats::kKept));
    map::tidy(part);
    return add_parts(block, {&part, 1});
  }
  const Box box = take_box(block, part, transpose.source_loop);
  TransposeTable table = table_for(part, box.planes, transpose.variant);
  choose_strips(table, part, box);
  block.add_box(part, box,
                kernels().transpose(part.src_cell_bytes, transpose.variant, part.finish()),
                block.keep(table));
  block.note(part, kTranspose);
}

std::optional<StreamedTranspose> propose_streamed_transpose(const Part& part) {
  if (part.conversion != nullptr && part.finish() == Finish::kNone) return std::nullopt;
  const std::optional<Transpose> squares = propose_transpose(part);
  if (!squares || squares->variant == TransposeVariant::kNarrow) return std::nullopt;
  std::int64_t offsets = part.dst | part.loops.back().count * part.dst_cell_bytes;
  for (std::size_t i = 0; i + 1 < part.loops.size(); ++i) offsets |= part.loops[i].dst_step;
  if (offsets % kCacheLineBytes != 0 || strip_bytes(part) > StreamedTransposeTable::kMaxStripBytes)
    return std::nullopt;
  return StreamedTranspose{*squares};
}

void add_streamed_transpose(BlockBuilder& block, Part part, const StreamedTranspose& transpose) {
  const TransposeVariant variant = transpose.squares.variant;
  StreamedTransposeTable table = {};
  table.kernel = kernels().transpose(part.src_cell_bytes, variant, part.finish());
  table.strip_bytes = strip_bytes(part);
  const Box box = take_box(block, part, transpose.squares.source_loop);
  const auto continues_rows = [&](const map::Loop& loop) {
    return loop.src_step == box.planes.count * box.planes.src_step;
  };
  const map::Loop* planes = std::find_if(part.loops.begin(), part.loops.end(), continues_rows);
  table.planes = planes == part.loops.end() ? BoxLoop{1, 0, 0} : box_loop_of(*planes);
  if (planes != part.loops.end()) part.loops.erase(planes);
  // A call takes the cells of one line of the source, which also hold a window.
  const std::int64_t rows =
      round_up(ceil_div(kCacheLineBytes, box.planes.src_step), side_of(part.src_cell_bytes));
  table.rows = std::min({rows, StreamedTransposeTable::kMaxRows, box.planes.count});
  table.squares = table_for(part, {table.rows, 0, box.planes.src_step}, variant);
  table.squares.squares_per_strip = 1;
  block.add_box(part, box, kernels().streamed_transpose, block.keep(table));
  block.note(part, kTranspose);
  block.note(part, kStreamed);
}

std::optional<Matrix> propose_matrix(const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  if (!is_register_width(cell) || part.loops.size() < 2) return std::nullopt;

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
  collect.conversion = std::exchange(part.conversion, nullptr);
  // The kernel reads the padding rows, but nothing uses what it makes of them.
  block.take_scratch((matrix.padded_rows - matrix.rows) * matrix.columns * cell);
  add_copy(block, std::move(collect));
  Part direct = part;
  merge_rows_into_cells(direct);
  if (const std::optional<Transpose> transpose = propose_transpose(direct)) {
    return add_transpose(block, std::move(direct), *transpose);
  }

  Part padded = part;

  padded.to = kScratch;
  padded.dst = block.take_scratch(matrix.padded_rows * matrix.padded_columns * cell);
  padded.loops = {{matrix.padded_columns, matrix.padded_rows * cell, cell},
                  {matrix.padded_rows, cell, matrix.columns * cell}};
  part.src = padded.dst;
  add_transpose(block, std::move(padded), {0, TransposeVariant::kDense, 0});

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

#include "cpu/select/transposes.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

/// Measured on data in the L1 cache.
constexpr double kTransposeCyclesPerVector = 1.5;
constexpr double kDetourCyclesPerVector = 1.5;

}  // namespace

std::optional<Matrix> as_matrix(const Part& part) {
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

  // Rows take the innermost loops until they fill a vector, but never the nearest in the source.
  // Of equally near loops that is the innermost, or gathering the matrix would be a matrix again.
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

  const std::int64_t run_cells = dense_cells(columns, &map::Loop::src_step, cell);
  const std::int64_t cells = matrix.rows * matrix.columns;
  // Cells that are no neighbours take a shuffle, with a window for each lane of the source.
  const std::int64_t gather_stores =
      run_cells > 1 ? cells / run_cells * stores_for(run_cells * cell)
                    : std::min(cells, cells * std::abs(columns.back().src_step) / vector_bytes);
  std::int64_t scatter_stores = matrix.columns * stores_for(matrix.rows * cell);
  for (const map::Loop& loop : matrix.repeats) scatter_stores *= loop.count;
  matrix.scratch_bytes = matrix.padded_rows * (matrix.columns + matrix.padded_columns) * cell;
  const std::int64_t vectors = matrix.padded_rows * matrix.padded_columns * cell / vector_bytes;
  matrix.cycles =
      static_cast<double>(gather_stores + scatter_stores) +
      (kTransposeCyclesPerVector + kDetourCyclesPerVector) * static_cast<double>(vectors);
  return matrix;
}

const map::Loop* loop_to_transpose(const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  if (!is_register_width(cell) || part.loops.size() < 2) return nullptr;
  const map::Loop& across = part.loops.back();
  if (across.dst_step != cell || across.count * cell < kLaneBytes || is_repeat(across)) {
    return nullptr;
  }
  for (std::size_t i = part.loops.size() - 1; i-- > 0;) {
    const map::Loop& along = part.loops[i];
    if (std::abs(along.src_step) == cell && along.count * cell >= kLaneBytes &&
        std::max(along.count, across.count) * cell >= kernels().vector_bytes) {
      return &along;
    }
  }
  return nullptr;
}

std::optional<double> transpose_cycles(const Part& part) {
  const map::Loop* along = loop_to_transpose(part);
  if (along == nullptr) return std::nullopt;
  const std::int64_t side = kLaneBytes / part.dst_cell_bytes;
  const std::int64_t across = part.loops.back().count;
  const std::int64_t box_bytes =
      round_up(along->count, side) * round_up(across, side) * part.dst_cell_bytes;
  const std::int64_t calls = map::cell_count(part) / along->count / across;
  return static_cast<double>(calls) *
         (kCallCycles +
          kTransposeCyclesPerVector * static_cast<double>(box_bytes) / kernels().vector_bytes);
}

}  // namespace restride::cpu

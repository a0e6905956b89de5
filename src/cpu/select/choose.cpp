#include "cpu/select/choose.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "cpu/kernel_set.h"
#include "cpu/select/rows.h"
#include "cpu/select/shuffles.h"
#include "cpu/select/transposes.h"
#include "cpu/select/zips.h"

namespace restride::cpu {
namespace {

/// Where a part reads across its source, a shuffle's windows lie far apart, and take longer than
/// its estimate says.
constexpr double kScatteredShuffleFactor = 1.5;

map::Loops joined(std::initializer_list<map::Loops> lists) {
  map::Loops loops;
  for (const map::Loops& list : lists) {
    for (const map::Loop& loop : list) loops.push_back(loop);
  }
  return loops;
}

/// Whether the part's short rows make up long ones that it then writes again and again.
bool builds_repeated_rows(const Part& part) {
  std::int64_t bytes = part.dst_cell_bytes;
  std::size_t outer = part.loops.size();
  for (; outer > 0; bytes *= part.loops[--outer].count) {
    if (is_repeat(part.loops[outer - 1]) || part.loops[outer - 1].dst_step != bytes) break;
  }
  return outer < part.loops.size() && bytes >= kernels().vector_bytes &&
         std::any_of(part.loops.begin(), part.loops.begin() + outer, is_repeat);
}

/// Rearranges the cells into scratch memory, and writes them from there in whole rows.
void add_in_two_legs(BlockBuilder& block, Part part, Repeats repeats) {
  add_copy(block, block.detour(part, part.dst_cell_bytes, repeats));
  add_copy(block, std::move(part));
}

void add_rows(BlockBuilder& block, const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  const std::size_t loops = part.loops.size();
  if (is_fill(part)) {
    block.add_rows(part, loops - 1, stride_of(part.loops.back()), kernels().fill, nullptr);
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

/// For a part that has a loop_to_transpose().
void add_transposed(BlockBuilder& block, Part part) {
  if (part.conversion != nullptr) return add_in_two_legs(block, std::move(part), Repeats::kKept);
  const std::int64_t cell = part.dst_cell_bytes;
  const bool source_aliases = aliases(part.loops.back().src_step);
  const map::Loop* along = loop_to_transpose(part);
  if (source_aliases && !part.from.is_scratch && !block.options().streams &&
      block.has_room(own_cells(part, 0) * cell)) {
    // Fetch each line of the source once. A streamed pass gains more from prefetching it.
    const map::Loop innermost = *along;
    part.loops.erase(along);
    part.loops.push_back(innermost);
    add_copy(block, block.detour(part, cell, Repeats::kKept));
    return add_copy(block, std::move(part));
  }
  Box box = {stride_of(*along), stride_of(part.loops.back()), {1, cell, cell}};
  if (!part.from.is_scratch) box.next_src = block.options().next_src;
  if (box.planes.src_step < 0) {
    part.dst += (along->count - 1) * along->dst_step;
    part.src += (along->count - 1) * along->src_step;
    box.planes = {along->count, -along->dst_step, cell};
  }
  TileOrder order = !source_aliases && aliases(along->dst_step) ? TileOrder::kDestinationRows
                                                                : TileOrder::kSourceRows;
  if (box.rows.count * cell < kernels().vector_bytes) order = TileOrder::kNarrowDestinationRows;
  part.loops.erase(along);
  part.loops.pop_back();
  block.add_box(part, box, kernels().transpose(cell, order), nullptr);
  block.note(part, kTranspose);
}

void add_unzip(BlockBuilder& block, Part part, const Unzip& unzip) {
  if (part.conversion != nullptr) return add_in_two_legs(block, std::move(part), Repeats::kKept);
  const std::int64_t cell = part.dst_cell_bytes;
  const map::Loop* columns = &part.loops[unzip.column_loop];
  Box box = {stride_of(*columns), stride_of(part.loops.back()), {1, cell, cell}};
  if (!part.from.is_scratch) box.next_src = block.options().next_src;
  part.loops.erase(columns);
  part.loops.pop_back();
  block.add_box(part, box, unzip.kernel, block.keep(unzip.table));
  block.note(part, kTranspose);
}

/// Gathers, transposes and scatters, for a part that the kernel cannot take as it lies.
void add_matrix(BlockBuilder& block, Part part, const Matrix& matrix) {
  const std::int64_t cell = part.dst_cell_bytes;
  part.loops = joined({matrix.repeats, matrix.row_loops, matrix.column_loops});
  Part gather = block.detour(part, cell, Repeats::kKept);
  // The padding is read, and never used.
  block.take_scratch((matrix.padded_rows - matrix.rows) * matrix.columns * cell);
  add_copy(block, std::move(gather));
  Part direct = part;
  widen(direct);
  if (loop_to_transpose(direct) != nullptr) return add_transposed(block, std::move(direct));

  Part square = part;
  square.conversion = nullptr;
  square.to = kScratch;
  square.dst = block.take_scratch(matrix.padded_rows * matrix.padded_columns * cell);
  square.loops = {{matrix.padded_columns, matrix.padded_rows * cell, cell},
                  {matrix.padded_rows, cell, matrix.columns * cell}};
  part.src = square.dst;
  add_transposed(block, std::move(square));

  // A step of one row was matrix.columns cells, and one of a column one cell.
  const std::size_t first_column_loop = part.loops.size() - matrix.column_loops.size();
  for (std::size_t i = 0; i < part.loops.size(); ++i) {
    std::int64_t& step = part.loops[i].src_step;
    step = i < first_column_loop ? step / matrix.columns : step * matrix.padded_rows;
  }
  add_copy(block, std::move(part));
}

/// The ways to transpose a widened part, and what the best takes. Plain rows are one of them.
struct Transposes {
  Transposes(const BlockBuilder& block, const Part& part, const Work& work)
      : cycles(static_cast<double>(work.cycles)) {
    // Masks take a detour after any transpose.
    if (!work.is_slow() || (part.conversion != nullptr && !block.has_room(work.bytes))) return;
    direct = transpose_cycles(part);
    if (direct) cycles = std::min(cycles, *direct);
    unzip = plan_unzip(part);
    if (unzip) cycles = std::min(cycles, unzip->cycles);
    matrix = as_matrix(part);
    if (matrix && !block.has_room(matrix->scratch_bytes)) matrix.reset();
    if (matrix) cycles = std::min(cycles, matrix->cycles);
  }

  std::optional<double> direct;
  std::optional<Unzip> unzip;
  std::optional<Matrix> matrix;
  double cycles;
};

}  // namespace

void add_copy(BlockBuilder& block, Part part) {
  widen(part);
  const Work work({&part, 1});
  const BlockBuilder::ScratchScope scope(block);
  const bool has_room = block.has_room(work.bytes);
  if (has_room && work.is_slow() && builds_repeated_rows(part)) {
    return add_in_two_legs(block, std::move(part), Repeats::kKept);
  }
  if (has_room && block.streams(part) && part.dst_cell_bytes < kMinStreamedRowBytes) {
    return add_in_two_legs(block, std::move(part), Repeats::kExpanded);
  }
  if (!work.is_slow()) return add_rows(block, part);

  const auto [direct, unzip, matrix, cycles] = Transposes(block, part, work);
  const bool is_scattered = matrix && std::abs(part.loops.back().src_step) >= kCacheLineBytes;
  if (add_shuffle(block, part, is_scattered ? cycles / kScatteredShuffleFactor : cycles)) return;
  if (direct == cycles) return add_transposed(block, std::move(part));
  if (unzip && unzip->cycles == cycles) return add_unzip(block, std::move(part), *unzip);
  if (matrix && matrix->cycles == cycles) return add_matrix(block, std::move(part), *matrix);
  add_rows(block, part);
}

double unshuffled_cycles(const BlockBuilder& block, Part part) {
  widen(part);
  return Transposes(block, part, Work({&part, 1})).cycles;
}

bool add_shuffle(BlockBuilder& block, Parts parts, std::size_t depth, double cycles_to_beat) {
  std::optional<Shuffle> shuffle =
      plan_shuffle(parts, depth, block.options().constants, cycles_to_beat);
  if (!shuffle) return false;
  block.add_shuffle(parts[0], std::move(*shuffle));
  for (const Part& part : parts) block.note(part, kShuffle);
  return true;
}

bool add_shuffle(BlockBuilder& block, Part& part, double cycles_to_beat) {
  for (std::size_t depth = 1; depth <= part.loops.size(); ++depth) {
    if (add_shuffle(block, {&part, 1}, depth, cycles_to_beat)) return true;
  }
  return false;
}

}  // namespace restride::cpu

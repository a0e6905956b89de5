#include "cpu/select/rows.h"

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

/// Less work than this is done before a shuffle's table is made.
constexpr std::int64_t kMinShuffledCycles = 96;
/// Rows whose stores are this full keep up with the L2 cache, and a shuffle gains nothing.
constexpr std::int64_t kFastEighthsOfVector = 5;
/// A pattern that fits no register is worth doubling from this many repeats.
constexpr std::int64_t kMinDoubledRepeats = 64;

}  // namespace

void widen(Part& part) {
  map::tidy(part);
  const Run run = run_of(part);
  part.loops.resize(run.outer_loops);
  part.dst_cell_bytes = part.src_cell_bytes *= run.cells;
}

bool is_fill(const Part& part) {
  if (part.conversion != nullptr || part.loops.empty()) return false;
  const std::int64_t cell = part.dst_cell_bytes;
  const map::Loop& row = part.loops.back();
  return is_repeat(row) && row.dst_step == cell &&
         (is_register_width(cell) || (cell < kCacheLineBytes && row.count >= kMinDoubledRepeats));
}

Work::Work(Parts parts) {
  for (Part part : parts) {
    widen(part);
    const bool fills = is_fill(part);
    const std::int64_t row_cells = fills ? part.loops.back().count : 1;
    const std::int64_t rows = own_cells(part, 0) / row_cells;
    bytes += rows * row_cells * part.dst_cell_bytes;
    cycles += rows * (stores_for(row_cells * part.dst_cell_bytes) + fills);
  }
}

bool Work::is_slow() const {
  return cycles >= kMinShuffledCycles &&
         bytes < cycles * kFastEighthsOfVector * kernels().vector_bytes / 8;
}

}  // namespace restride::cpu

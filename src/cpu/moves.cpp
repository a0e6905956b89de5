#include "cpu/moves.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/block_builder.h"
#include "cpu/kernel_set.h"
#include "cpu/matrix.h"
#include "cpu/shuffles.h"
#include "cpu/zips.h"

// Each kernel does one thing. A part that needs several takes a detour through scratch memory for
// each, so the kernels number layouts plus casts, and not their product.

namespace restride::cpu {
namespace {

/// Less work than this is done before a shuffle's table is made.
constexpr std::int64_t kMinShuffledCycles = 96;
/// Rows that store this much per cycle keep up with the L2 cache, and a shuffle gains nothing.
constexpr std::int64_t kFastRowsBytesPerCycle = 20;
/// What it costs to gather and transpose one vector of a panel.
constexpr std::int64_t kPanelCyclesPerVector = 4;
/// A conversion kernel's vectorised loop pays from here.
constexpr std::int64_t kMinConvertedRowCells = 64;
/// In shorter rows, the partial lines at both ends cost more than streaming saves.
constexpr std::int64_t kMinStreamedRowBytes = 256;

/// A pattern that fits no register is worth doubling from this many repeats.
constexpr std::int64_t kMinDoubledRepeats = 64;

using Repeats = BlockBuilder::Repeats;

/// Tidies a part that needs at most masks, and makes each of its runs one cell.
void widen(Part& part) {
  map::tidy(part);
  const Run run = run_of(part);
  part.loops.resize(run.outer_loops);
  part.dst_cell_bytes = part.src_cell_bytes *= run.cells;
}

/// Whether a widened part repeats its cell along a row, often enough to hold it and store.
bool is_fill(const Part& part) {
  if (part.conversion != nullptr || part.loops.empty()) return false;
  const std::int64_t cell = part.dst_cell_bytes;
  const map::Loop& row = part.loops.back();
  return row.src_step == 0 && row.dst_step == cell &&
         (is_register_width(cell) || (cell < kCacheLineBytes && row.count >= kMinDoubledRepeats));
}

/// What some parts take without shuffles or transposes.
struct Work {
  explicit Work(Parts parts) {
    for (Part part : parts) {
      widen(part);
      const bool fills = is_fill(part);
      const std::int64_t row_cells = fills ? part.loops.back().count : 1;
      const std::int64_t rows = own_cells(part, 0) / row_cells;
      bytes += rows * row_cells * part.dst_cell_bytes;
      cycles += rows * (stores_for(row_cells * part.dst_cell_bytes) + fills);
    }
  }

  /// Whether another kernel is worth a look.
  bool is_slow() const {
    return cycles >= kMinShuffledCycles && bytes < cycles * kFastRowsBytesPerCycle;
  }

  std::int64_t bytes = 0;
  std::int64_t cycles = 0;
};

/// How many cells in the order of the loops are neighbours on one side.
std::int64_t dense_cells(const Part& part, std::int64_t map::Loop::* step,
                         std::int64_t cell_bytes) {
  std::int64_t cells = 1;
  for (std::size_t i = part.loops.size(); i-- > 0 && part.loops[i].*step == cells * cell_bytes;) {
    cells *= part.loops[i].count;
  }
  return cells;
}

bool has_long_source_rows(const Part& part) {
  return dense_cells(part, &map::Loop::src_step, part.src_cell_bytes) >=
         std::min(kMinConvertedRowCells, own_cells(part, 0));
}

/// How many loops the parts share, up to the first in which all repeat. 0 if there is none.
std::size_t depth_past_repeat(Parts parts) {
  for (std::size_t i = 0; i < parts[0].loops.size(); ++i) {
    const map::Loop& loop = parts[0].loops[i];
    bool repeats = true;
    for (const Part& part : parts) {
      if (i >= part.loops.size() || part.loops[i].count != loop.count ||
          part.loops[i].dst_step != loop.dst_step) {
        return 0;
      }
      repeats &= is_repeat(part.loops[i]);
    }
    if (repeats) return i + 1;
  }
  return 0;
}

map::Loops joined(std::initializer_list<map::Loops> lists) {
  map::Loops loops;
  for (const map::Loops& list : lists) {
    for (const map::Loop& loop : list) loops.push_back(loop);
  }
  return loops;
}

class MovePlanner {
 public:
  MovePlanner(Schedule& schedule, const BlockOptions& options)
      : block_(schedule), options_(options) {}

  void add_block(Parts parts) {
    while (!parts.empty()) {
      const Parts cluster = take_cluster(parts, 0);
      if (add_repeated(cluster) || add_converted_together(cluster)) continue;
      std::size_t copies = 0;
      for (Part& part : cluster) {
        if (part.needs_stages() && add_stages(part)) continue;
        if (Part& copy = cluster[copies++]; &copy != &part) copy = std::move(part);
      }
      add_copies(cluster.first(copies));
    }
  }

 private:
  /// Assembles a period once, if the whole cluster writes it several times.
  bool add_repeated(Parts cluster) {
    const std::size_t depth = depth_past_repeat(cluster);
    if (cluster.size() < 2 || depth == 0 || !Work(cluster).is_slow()) return false;
    const Interval period = dense_period(cluster, depth);
    if (period.size() < kernels().vector_bytes) return false;

    Part whole = cluster[0];
    whole.loops.resize(depth);
    whole.conversion = nullptr;
    whole.dst = period.lo;
    whole.dst_cell_bytes = period.size();
    for (std::size_t i = 0; i + 1 < depth; ++i) whole.loops[i].src_step = 1;  // Not a repeat.
    block_.detour(whole, period.size(), Repeats::kKept);
    for (Part& part : cluster) {
      part.to = kScratch;
      part.dst += whole.src - period.lo;
      for (std::size_t i = 0; i < depth; ++i) part.loops[i].dst_step = whole.loops[i].src_step;
      part.loops[depth - 1].count = 1;
      map::tidy(part);
    }
    add_block(cluster);
    add_copy(std::move(whole));
    return true;
  }

  // Conversions.

  /// Assembles a cluster of short rows with one conversion before it converts, and not after.
  bool add_converted_together(Parts cluster) {
    const Part& first = cluster[0];
    const auto converts_alike = [&](const Part& part) {
      return part.conversion == first.conversion;
    };
    if (cluster.size() < 2 || !first.needs_stages() ||
        !std::all_of(cluster.begin(), cluster.end(), converts_alike) ||
        std::all_of(cluster.begin(), cluster.end(), has_long_source_rows)) {
      return false;
    }
    const Interval dst = dense_period(cluster, 0);
    if (dst.empty()) return false;

    Part whole = first;
    const auto scaled = [&](std::int64_t bytes) {
      return bytes / whole.dst_cell_bytes * whole.src_cell_bytes;
    };
    whole.from = kScratch;
    whole.src = block_.take_scratch(scaled(dst.size()));
    whole.loops = {{dst.size() / whole.dst_cell_bytes, whole.dst_cell_bytes, whole.src_cell_bytes}};
    for (Part& part : cluster) {
      part.to = kScratch;
      part.dst = whole.src + scaled(part.dst - dst.lo);
      for (map::Loop& loop : part.loops) loop.dst_step = scaled(loop.dst_step);
      part.dst_cell_bytes = part.src_cell_bytes;
      part.conversion = nullptr;
      block_.note(part, kConvert);
    }
    add_copies(cluster);
    if (!add_stages(whole)) add_copy(std::move(whole));
    return true;
  }

  /// Adds the part's conversion. Returns whether that also writes it; if not, the part is left as a
  /// plain copy out of scratch memory.
  bool add_stages(Part& part) {
    block_.note(part, kConvert);
    if (add_widening_shuffle(part)) return true;
    if (std::any_of(part.loops.begin(), part.loops.end(), is_repeat)) {
      Part once = block_.detour(part, part.dst_cell_bytes, Repeats::kKept);
      once.conversion = std::exchange(part.conversion, nullptr);
      if (!add_stages(once)) add_copy(std::move(once));
      return false;
    }
    const std::vector<Stage>& stages = std::exchange(part.conversion, nullptr)->stages;
    const auto add_stage = [&](const Stage& stage, const Part& leg) {
      const Run run = run_of(leg);
      block_.add_rows(leg, run.outer_loops, stage.row(run.cells), stage.kernel, &stage.parameters);
    };
    if (!has_long_source_rows(part)) add_copy(block_.detour(part, part.src_cell_bytes));
    for (const Stage& stage : stages) {
      map::tidy(part);
      if (&stage == &stages.back() &&
          run_of(part).cells >= std::min(kMinConvertedRowCells, own_cells(part, 0)) &&
          !streams(part)) {
        add_stage(stage, part);
        return true;
      }
      add_stage(stage, block_.detour(part, stage.dst_bytes));
    }
    return false;
  }

  /// The pixels of an image, on their way to floats, need no detour to be gathered.
  bool add_widening_shuffle(Part& part) {
    if (!part.conversion->widens_to_float || has_long_source_rows(part) || streams(part) ||
        own_cells(part, 0) < kMinShuffledCycles) {
      return false;
    }
    return add_shuffle(part, static_cast<double>(own_cells(part, 0)));
  }

  // Several parts at once. From here on, parts need at most masks.

  void add_copies(Parts parts) {
    while (!parts.empty()) {
      const Parts cluster = take_cluster(parts, 0);
      if (add_interleaved(cluster, 0)) continue;
      // The largest goes first, and the others find their lines in the cache.
      const auto smaller = [](const Part& a, const Part& b) {
        return own_cells(a, 0) < own_cells(b, 0);
      };
      std::iter_swap(cluster.begin(), std::max_element(cluster.begin(), cluster.end(), smaller));
      for (Part& part : cluster) add_copy(std::move(part));
    }
  }

  /// Looks for narrow periods, which one kernel writes for all their parts. Adds the whole cluster
  /// if it finds any, and else nothing.
  bool add_interleaved(Parts cluster, std::size_t depth) {
    if (cluster.size() < 2 || !Work(cluster).is_slow()) return false;
    std::vector<Part> rest;
    bool found = false;
    for (std::vector<Part>& set : share_next_loop(cluster, depth)) {
      if (set.size() > 1 && add_period(set, depth + 1)) {
        found = true;
        continue;
      }
      for (Parts left = set; !left.empty();) {
        const Parts inner = take_cluster(left, depth + 1);
        if (add_interleaved(inner, depth + 1)) {
          found = true;
        } else {
          rest.insert(rest.end(), inner.begin(), inner.end());
        }
      }
    }
    if (!found) return false;
    for (Part& part : rest) add_copy(std::move(part));
    return true;
  }

  bool add_period(Parts parts, std::size_t depth) {
    const Work work(parts);
    if (!work.is_slow()) return false;
    const std::int64_t row_bytes = std::ssize(parts) * own_footprint(parts[0], depth).size();
    const std::int64_t panel_cycles = kPanelCyclesPerVector * work.bytes / row_bytes *
                                      round_up(row_bytes, kLaneBytes) / kernels().vector_bytes;
    if (panel_cycles >= work.cycles || !is_panel(parts, depth)) {
      return add_shuffle(parts, depth, work.cycles);
    }
    if (!add_shuffle(parts, depth, panel_cycles)) add_panel(parts);
    return true;
  }

  bool add_shuffle(Parts parts, std::size_t depth, double cycles_to_beat) {
    std::optional<Shuffle> shuffle = plan_shuffle(parts, depth, options_.constants, cycles_to_beat);
    if (!shuffle) return false;
    block_.add_shuffle(parts[0], std::move(*shuffle));
    for (const Part& part : parts) block_.note(part, kShuffle);
    return true;
  }

  /// With the longest period that does.
  bool add_shuffle(Part& part, double cycles_to_beat) {
    for (std::size_t depth = 1; depth <= part.loops.size(); ++depth) {
      if (add_shuffle({&part, 1}, depth, cycles_to_beat)) return true;
    }
    return false;
  }

  /// Whether the parts are columns of one width, side by side, that make a matrix to transpose.
  static bool is_panel(Parts parts, std::size_t depth) {
    const std::int64_t width = own_footprint(parts[0], depth).size();
    const auto is_column = [&](const Part& part) {
      return part.dst == parts[0].dst + (&part - parts.data()) * width &&
             own_footprint(part, depth).size() == width &&
             own_cells(part, depth) * part.dst_cell_bytes == width;
    };
    return is_register_width(width) && parts[0].loops[depth - 1].count * width >= kLaneBytes &&
           std::all_of(parts.begin(), parts.end(), is_column);
  }

  /// Gathers each column into a row of scratch memory, and transposes those.
  void add_panel(Parts columns) {
    std::vector<Part> gathers;
    for (Part& column : columns) {
      gathers.push_back(block_.detour(column, column.dst_cell_bytes));
      gathers.back().conversion = std::exchange(column.conversion, nullptr);
      block_.note(column, kTranspose);
    }
    for (Part& gather : gathers) add_copy(std::move(gather));
    Part& panel = columns[0];
    panel.loops.push_back(
        {std::ssize(columns), columns[1].dst - panel.dst, columns[1].src - panel.src});
    add_copy(std::move(panel));
  }

  // One part.

  void add_copy(Part part) {
    widen(part);
    const Work work({&part, 1});
    if (work.is_slow() && repeats_vectors(part)) {
      return add_in_two_legs(std::move(part), Repeats::kKept);
    }
    if (streams(part) && part.dst_cell_bytes < kMinStreamedRowBytes) {
      return add_in_two_legs(std::move(part), Repeats::kExpanded);
    }
    if (loop_to_transpose(part) != nullptr) return add_transposed(std::move(part));
    if (work.is_slow()) {
      const std::optional<Matrix> matrix = as_matrix(part);
      const std::optional<Unzip> unzip = plan_unzip(part);
      auto cycles = static_cast<double>(work.cycles);
      if (matrix) cycles = std::min(cycles, matrix->cycles);
      if (unzip) cycles = std::min(cycles, unzip->cycles);
      if (add_shuffle(part, cycles)) return;
      if (unzip && unzip->cycles == cycles) return add_unzip(std::move(part), *unzip);
      if (matrix && matrix->cycles == cycles) return add_matrix(std::move(part), *matrix);
    }
    add_rows(part);
  }

  /// Whether the part's short rows make up long ones that it then writes again and again.
  static bool repeats_vectors(const Part& part) {
    std::int64_t bytes = part.dst_cell_bytes;
    std::size_t outer = part.loops.size();
    for (; outer > 0; bytes *= part.loops[--outer].count) {
      if (is_repeat(part.loops[outer - 1]) || part.loops[outer - 1].dst_step != bytes) break;
    }
    return outer < part.loops.size() && bytes >= kernels().vector_bytes &&
           std::any_of(part.loops.begin(), part.loops.begin() + outer, is_repeat);
  }

  /// Rearranges the cells into scratch memory, and writes them from there in whole rows.
  void add_in_two_legs(Part part, Repeats repeats) {
    add_copy(block_.detour(part, part.dst_cell_bytes, repeats));
    add_copy(std::move(part));
  }

  void add_rows(const Part& part) {
    const std::int64_t cell = part.dst_cell_bytes;
    const std::size_t loops = part.loops.size();
    if (is_fill(part)) {
      block_.add_rows(part, loops - 1, stride_of(part.loops.back()), kernels().fill, nullptr);
      return block_.note(part, kFill);
    }
    const RowsVariant variant =
        part.conversion != nullptr ? RowsVariant::kMasked : RowsVariant::kCopy;
    const Kernel kernel =
        streams(part) ? kernels().streamed_rows(variant) : kernels().rows(variant, cell);
    const auto steps_agree = [](const map::Loop& loop) { return loop.dst_step == loop.src_step; };
    block_.add_rows(part, loops, {cell, 1, 1}, kernel, part.masks()).may_be_in_place =
        part.conversion == nullptr &&
        std::all_of(part.loops.begin(), part.loops.end(), steps_agree);
    if (streams(part)) block_.note(part, kStreamed);
    if (!part.to.is_scratch && !part.from.is_scratch) block_.note(part, kRows);
  }

  /// For a part that has a loop_to_transpose().
  void add_transposed(Part part) {
    if (part.conversion != nullptr) return add_in_two_legs(std::move(part), Repeats::kKept);
    const std::int64_t cell = part.dst_cell_bytes;
    const bool source_aliases = aliases(part.loops.back().src_step);
    const map::Loop* along = loop_to_transpose(part);
    if (source_aliases && !part.from.is_scratch && !options_.streams) {
      // Fetch each line of the source once. A streamed pass gains more from prefetching it.
      const map::Loop innermost = *along;
      part.loops.erase(along);
      part.loops.push_back(innermost);
      add_copy(block_.detour(part, cell, Repeats::kKept));
      return add_copy(std::move(part));
    }
    Box box = {stride_of(*along), stride_of(part.loops.back()), {1, cell, cell}};
    if (!part.from.is_scratch) box.next_src = options_.next_src;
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
    block_.add_box(part, box, kernels().transpose(cell, order), nullptr);
    block_.note(part, kTranspose);
  }

  void add_unzip(Part part, const Unzip& unzip) {
    if (part.conversion != nullptr) return add_in_two_legs(std::move(part), Repeats::kKept);
    const std::int64_t cell = part.dst_cell_bytes;
    const map::Loop* columns = &part.loops[unzip.column_loop];
    Box box = {stride_of(*columns), stride_of(part.loops.back()), {1, cell, cell}};
    if (!part.from.is_scratch) box.next_src = options_.next_src;
    part.loops.erase(columns);
    part.loops.pop_back();
    block_.add_box(part, box, unzip.kernel, block_.keep(unzip.table));
    block_.note(part, kTranspose);
  }

  /// Gathers, transposes and scatters, for a part that the kernel cannot take as it lies.
  void add_matrix(Part part, const Matrix& matrix) {
    const std::int64_t cell = part.dst_cell_bytes;
    part.loops = joined({matrix.repeats, matrix.row_loops, matrix.column_loops});
    Part gather = block_.detour(part, cell, Repeats::kKept);
    // The padding is read, and never used.
    block_.take_scratch((matrix.padded_rows - matrix.rows) * matrix.columns * cell);
    add_copy(std::move(gather));
    Part direct = part;
    widen(direct);
    if (loop_to_transpose(direct) != nullptr) return add_transposed(std::move(direct));

    Part square = part;
    square.conversion = nullptr;
    square.to = kScratch;
    square.dst = block_.take_scratch(matrix.padded_rows * matrix.padded_columns * cell);
    square.loops = {{matrix.padded_columns, matrix.padded_rows * cell, cell},
                    {matrix.padded_rows, cell, matrix.columns * cell}};
    part.src = square.dst;
    add_transposed(std::move(square));

    // A step of one row was matrix.columns cells, and one of a column one cell.
    const std::size_t first_column_loop = part.loops.size() - matrix.column_loops.size();
    for (std::size_t i = 0; i < part.loops.size(); ++i) {
      std::int64_t& step = part.loops[i].src_step;
      step = i < first_column_loop ? step / matrix.columns : step * matrix.padded_rows;
    }
    add_copy(std::move(part));
  }

  bool streams(const Part& part) const {
    return options_.streams && !options_.is_staged && !part.to.is_scratch &&
           dense_cells(part, &map::Loop::dst_step, part.dst_cell_bytes) * part.dst_cell_bytes >=
               kMinStreamedRowBytes;
  }

  BlockBuilder block_;
  const BlockOptions& options_;
};

}  // namespace

Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options) {
  const std::uint32_t first = next_index(schedule.moves);
  MovePlanner(schedule, options).add_block(parts);
  return {first, next_index(schedule.moves) - first};
}

}  // namespace restride::cpu

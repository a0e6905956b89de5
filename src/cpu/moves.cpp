#include "cpu/moves.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "cpu/kernel_set.h"
#include "cpu/shuffles.h"

// Each kernel does one thing. A part that needs several takes a detour through scratch memory for
// each, so the kernels number layouts plus casts, and not their product.

namespace restride::cpu {
namespace {

/// Less work than this is done before a shuffle's table is made.
constexpr double kMinShuffledCycles = 96;
/// Rows that store this much per cycle keep up with the L2 cache, and a shuffle gains nothing.
constexpr std::int64_t kFastRowsBytesPerCycle = 20;
/// What it costs to gather and transpose a byte.
constexpr double kPanelCyclesPerByte = 0.16;
/// A conversion kernel's vectorised loop pays from here.
constexpr std::int64_t kMinConvertedRowCells = 64;
/// In shorter rows, the partial lines at both ends cost more than streaming saves.
constexpr std::int64_t kMinStreamedRowBytes = 512;
/// Rows at multiples of this fall in so few sets of the L1 cache that they evict each other.
constexpr std::int64_t kAliasingStep = 1024;

/// An inner loop that is shorter gives its place to the longest.
constexpr std::int64_t kShortLoop = 8;

bool is_register_width(std::int64_t bytes) {
  return std::has_single_bit<std::uint64_t>(bytes) && bytes <= kLaneBytes;
}

/// The loop around a part's run, or one of a single turn.
map::Loop loop_around(const Part& part, Run run) {
  return run.outer_loops > 0 ? part.loops[run.outer_loops - 1] : map::Loop{1, 0, 0};
}

/// Whether the part repeats its run along a row, often enough to hold it and store.
bool is_fill(const Part& part, Run run) {
  const std::int64_t bytes = run.cells * part.dst_cell_bytes;
  const map::Loop loop = loop_around(part, run);
  return part.conversion == nullptr && loop.src_step == 0 && loop.dst_step == bytes &&
         (is_register_width(bytes) || (bytes < kCacheLineBytes && loop.count >= 64));
}

/// About one per store.
double cycles_as_rows(Parts parts) {
  double cycles = 0;
  for (Part part : parts) {
    map::tidy(part);
    const Run run = run_of(part);
    const bool fills = is_fill(part, run);
    const std::int64_t cells = run.cells * (fills ? loop_around(part, run).count : 1);
    const std::int64_t bytes = cells * part.dst_cell_bytes;
    const std::int64_t stores =
        is_register_width(bytes) ? 1
                                 : std::max<std::int64_t>(ceil_div(bytes, kernels().vector_bytes),
                                                          bytes == kernels().vector_bytes ? 1 : 2);
    cycles += static_cast<double>(own_cells(part, 0) / cells * (stores + fills));
  }
  return cycles;
}

double bytes_of(Parts parts) {
  double bytes = 0;
  for (const Part& part : parts)
    bytes += static_cast<double>(own_cells(part, 0) * part.dst_cell_bytes);
  return bytes;
}

bool steps_agree(const Part& part) {
  return part.dst_cell_bytes == part.src_cell_bytes &&
         std::all_of(part.loops.begin(), part.loops.end(),
                     [](const map::Loop& loop) { return loop.dst_step == loop.src_step; });
}

Stride stride_of(const map::Loop& loop) { return {loop.count, loop.dst_step, loop.src_step}; }

class MovePlanner {
 public:
  MovePlanner(Schedule& schedule, Stores stores, std::span<const unsigned char> constants)
      : schedule_(schedule), stores_(stores), constants_(constants) {}

  void add_block(Parts parts) {
    while (!parts.empty()) {
      Parts cluster = take_cluster(parts, 0);
      std::size_t copies = 0;
      for (Part& part : cluster) {
        if (part.needs_stages() && add_stages(part)) continue;
        if (Part& copy = cluster[copies++]; &copy != &part) copy = std::move(part);
      }
      add_copies(cluster.first(copies));
    }
  }

 private:
  /// Adds the part's conversion. Returns whether that also writes it; if not, the part is left as a
  /// plain copy out of scratch memory.
  bool add_stages(Part& part) {
    const std::vector<Stage>& stages = std::exchange(part.conversion, nullptr)->stages;
    const std::int64_t enough = std::min(kMinConvertedRowCells, own_cells(part, 0));
    if (dense_source_cells(part) < enough) add_copy(detour(part, part.src_cell_bytes));
    for (const Stage& stage : stages) {
      if (&stage == &stages.back() && run_of(part).cells >= enough && !streams(part)) {
        add_stage(stage, part);
        return true;
      }
      add_stage(stage, detour(part, stage.dst_bytes));
    }
    return false;
  }

  void add_stage(const Stage& stage, const Part& part) {
    const Run run = run_of(part);
    add_rows(part, run.outer_loops, stage.row(run.cells), stage.kernel, &stage.parameters,
             kConvert);
  }

  /// For parts that need at most masks.
  void add_copies(Parts parts) {
    for (Parts left = parts; !left.empty();) {
      const Parts cluster = take_cluster(left, 0);
      if (add_interleaved(cluster, 0)) continue;
      // The others then find their lines in the cache.
      std::iter_swap(cluster.begin(), std::max_element(cluster.begin(), cluster.end(),
                                                       [](const Part& a, const Part& b) {
                                                         return own_cells(a, 0) < own_cells(b, 0);
                                                       }));
      for (Part& part : cluster) add_copy(std::move(part));
    }
  }

  static bool is_narrow(Parts parts, double cycles) {
    return cycles >= kMinShuffledCycles && bytes_of(parts) < cycles * kFastRowsBytesPerCycle;
  }

  /// Looks for narrow periods, which one kernel writes for all their parts. Adds the whole cluster
  /// if it finds any, and else nothing.
  bool add_interleaved(Parts cluster, std::size_t depth) {
    if (cluster.size() < 2 || !is_narrow(cluster, cycles_as_rows(cluster))) return false;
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
    const double cycles = cycles_as_rows(parts);
    if (!is_narrow(parts, cycles)) return false;
    const double panel_cycles = bytes_of(parts) * kPanelCyclesPerByte;
    if (panel_cycles >= cycles || !is_panel(parts, depth)) return add_shuffle(parts, depth, cycles);
    if (!add_shuffle(parts, depth, panel_cycles)) add_panel(parts);
    return true;
  }

  bool add_shuffle(Parts parts, std::size_t depth, double cycles_to_beat) {
    std::optional<Shuffle> shuffle = plan_shuffle(parts, depth, constants_, cycles_to_beat);
    if (!shuffle) return false;
    schedule_.moves.push_back(
        {{parts[0].to, parts[0].dst}, &schedule_.shuffles.emplace_front(std::move(*shuffle))});
    for (const Part& part : parts) schedule_.families[part.piece] |= kShuffle;
    return true;
  }

  /// Whether the parts are columns of one width, side by side, that make a matrix to transpose.
  static bool is_panel(Parts parts, std::size_t depth) {
    const std::int64_t width = own_footprint(parts[0], depth).size();
    const auto is_column = [&](const Part& part) {
      return own_cells(part, depth) * part.dst_cell_bytes == width &&
             part.dst == parts[0].dst + (&part - parts.data()) * width &&
             own_footprint(part, depth).size() == width;
    };
    return is_register_width(width) && std::ssize(parts) * width >= kernels().vector_bytes &&
           parts[0].loops[depth - 1].count * width >= kLaneBytes &&
           std::all_of(parts.begin(), parts.end(), is_column);
  }

  /// Gathers each column into a row of scratch memory, and transposes those.
  void add_panel(Parts columns) {
    std::vector<Part> gathers;
    for (Part& column : columns) {
      gathers.push_back(detour(column, column.dst_cell_bytes));
      gathers.back().conversion = std::exchange(column.conversion, nullptr);
      schedule_.families[column.piece] |= kTranspose;
    }
    for (Part& gather : gathers) add_copy(std::move(gather));
    Part& panel = columns[0];
    panel.loops.push_back(
        {std::ssize(columns), columns[1].dst - panel.dst, columns[1].src - panel.src});
    add_copy(std::move(panel));
  }

  /// For a part that needs at most masks.
  void add_copy(Part part) {
    map::tidy(part);
    if (add_transposed(part)) return;
    const Run run = run_of(part);
    const std::int64_t run_bytes = run.cells * part.dst_cell_bytes;
    if (streams(part) && run_bytes < kMinStreamedRowBytes) return add_in_two_legs(std::move(part));

    if (const double cycles = cycles_as_rows({&part, 1}); is_narrow({&part, 1}, cycles)) {
      for (std::size_t depth = 1; depth <= run.outer_loops; ++depth) {
        if (add_shuffle({&part, 1}, depth, cycles)) return;
      }
    }
    if (is_fill(part, run)) {
      const Stride row = stride_of(loop_around(part, run));
      return add_rows(part, run.outer_loops - 1, row, kernels().fill, nullptr, kFill);
    }
    const RowsVariant variant = part.masks() != nullptr ? RowsVariant::kMasked : RowsVariant::kCopy;
    const bool streamed = streams(part);
    add_rows(part, run.outer_loops, {run_bytes, 1, 1},
             streamed ? kernels().streamed_rows(variant) : kernels().rows(variant, run_bytes),
             part.masks(), streamed ? kRows | kStreamed : kRows);
    schedule_.moves.back().may_be_in_place = part.conversion == nullptr && steps_agree(part);
  }

  /// Rearranges the cells into scratch memory, and writes them from there in whole rows.
  void add_in_two_legs(Part part) {
    add_copy(detour(part, part.dst_cell_bytes));
    add_copy(std::move(part));
  }

  bool add_transposed(Part& part) {
    const Run run = run_of(part);
    const std::int64_t unit = run.cells * part.dst_cell_bytes;
    const map::Loop across = loop_around(part, run);
    const Kernel kernel = kernels().transpose(unit);
    if (kernel == nullptr || across.dst_step != unit ||
        across.count * unit < kernels().vector_bytes || std::abs(across.src_step) < kLaneBytes)
      return false;
    const auto outer = std::span(part.loops.data(), run.outer_loops - 1);
    const auto along = std::find_if(outer.rbegin(), outer.rend(), [&](const map::Loop& loop) {
      return std::abs(loop.src_step) == unit && loop.count * unit >= kLaneBytes;
    });
    if (along == outer.rend()) return false;

    if (part.conversion != nullptr || streams(part) ||
        (!part.to.is_scratch && along->dst_step % kAliasingStep == 0)) {
      add_in_two_legs(std::move(part));
      return true;
    }
    if (!part.from.is_scratch && across.src_step % kAliasingStep == 0) {
      const auto reads_later = [](const map::Loop& a, const map::Loop& b) {
        return std::abs(a.src_step) > std::abs(b.src_step);
      };
      std::stable_sort(part.loops.begin(), part.loops.end(), reads_later);
      add_in_two_legs(std::move(part));
      return true;
    }

    Move move = {.dst = {part.to, part.dst},
                 .src = {part.from, part.src},
                 .kernel = kernel,
                 .box = {stride_of(*along), stride_of(across), {1, unit, unit}}};
    if (Stride& planes = move.box.planes; planes.src_step < 0) {
      move.dst.offset += (planes.count - 1) * planes.dst_step;
      move.src.offset += (planes.count - 1) * planes.src_step;
      planes = {planes.count, -planes.dst_step, unit};
    }
    part.loops.resize(run.outer_loops - 1);
    part.loops.erase(&*along);
    add_move(move, part.loops);
    schedule_.families[part.piece] |= kTranspose;
    return true;
  }

  /// The first `outer_loops` loops of the part repeat `row`.
  void add_rows(const Part& part, std::size_t outer_loops, Stride row, Kernel kernel,
                const void* parameters, int families) {
    map::Loops loops(part.loops.begin(), part.loops.begin() + outer_loops);
    const auto take_loop = [&] {
      if (loops.empty()) return Stride{1, 0, 0};
      const auto shorter = [](const map::Loop& a, const map::Loop& b) { return a.count < b.count; };
      const map::Loop* loop = loops.back().count >= kShortLoop
                                  ? &loops.back()
                                  : std::max_element(loops.begin(), loops.end(), shorter);
      const Stride stride = stride_of(*loop);
      loops.erase(loop);
      return stride;
    };
    const Stride rows = take_loop();
    const Stride planes = take_loop();
    add_move({{part.to, part.dst},
              nullptr,
              {part.from, part.src},
              kernel,
              parameters,
              {planes, rows, row}},
             loops);
    if (families != kRows || !(part.to.is_scratch || part.from.is_scratch))
      schedule_.families[part.piece] |= families;
  }

  void add_move(const Move& move, const map::Loops& outer_loops) {
    schedule_.moves.emplace_back(move).outer_loops = {
        static_cast<std::uint32_t>(schedule_.loops.size()),
        static_cast<std::uint32_t>(outer_loops.size())};
    for (const map::Loop& loop : outer_loops) schedule_.loops.push_back(stride_of(loop));
  }

  bool streams(const Part& part) const {
    if (stores_ == Stores::kCached || part.to.is_scratch) return false;
    std::int64_t bytes = part.dst_cell_bytes;
    for (std::size_t i = part.loops.size(); i-- > 0 && part.loops[i].dst_step == bytes;)
      bytes *= part.loops[i].count;
    return bytes >= kMinStreamedRowBytes;
  }

  static std::int64_t dense_source_cells(const Part& part) {
    std::int64_t cells = 1;
    for (std::size_t i = part.loops.size();
         i-- > 0 && part.loops[i].src_step == cells * part.src_cell_bytes;)
      cells *= part.loops[i].count;
    return cells;
  }

  /// Routes the part through new scratch memory, where its cells are `cell_bytes` wide and dense in
  /// the order of its loops. Returns the way there, and leaves the part as the way on.
  Part detour(Part& part, std::int64_t cell_bytes) {
    Part there = part;
    there.conversion = nullptr;
    there.to = part.from = {.is_scratch = true};
    there.dst = part.src = scratch_bytes_;
    there.dst_cell_bytes = part.src_cell_bytes = cell_bytes;
    std::int64_t bytes = cell_bytes;
    for (std::size_t i = part.loops.size(); i-- > 0;) {
      there.loops[i].dst_step = part.loops[i].src_step = bytes;
      bytes *= part.loops[i].count;
    }
    // An odd number of lines, so that the rows of a panel fall in different sets of the cache.
    scratch_bytes_ +=
        bytes < kCacheLineBytes ? bytes : round_up(bytes, kCacheLineBytes) | kCacheLineBytes;
    schedule_.scratch_bytes = std::max(schedule_.scratch_bytes, scratch_bytes_ + kLaneBytes);
    map::tidy(there);
    return there;
  }

  Schedule& schedule_;
  Stores stores_;
  std::span<const unsigned char> constants_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace

Entries add_moves(Schedule& schedule, Parts parts, Stores stores,
                  std::span<const unsigned char> constants) {
  const auto first = static_cast<std::uint32_t>(schedule.moves.size());
  MovePlanner(schedule, stores, constants).add_block(parts);
  return {first, static_cast<std::uint32_t>(schedule.moves.size()) - first};
}

}  // namespace restride::cpu

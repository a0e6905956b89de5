#include "ascend/tasks.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

// A copy instruction has one loop of bursts, whose addresses must rise. So a tile is a grid of
// rows, which is loaded along its inner loop and may be stored along its outer one. That lets a
// reversed loop, which rises on only one side, go in bursts on both.

namespace restride::ascend {
namespace {

/// To weigh instructions against loading the same bytes again, one counts as this many. A guess.
constexpr double kInstructionBytes = 1024;

/// Tiles of a long row start at multiples of this many cells, and so keep the row's alignment.
constexpr std::int64_t kRowTileAlignment = 512;

constexpr int kNone = -1;

/// Which loops of a walk span a tile, and how far.
struct Grid {
  int inner() const { return load != kNone ? load : store; }
  int outer() const { return store != inner() ? store : kNone; }

  /// The loop along which one instruction makes its bursts.
  int load = kNone;
  int store = kNone;
  std::int64_t inner_tile = 1;
  std::int64_t outer_tile = 1;
  double cost = INFINITY;
};

/// The least tile that needs no more tiles than `most` does.
std::int64_t even_tile(std::int64_t count, std::int64_t most) {
  return ceil_div(count, ceil_div(count, most));
}

template <class Record>
void append_record(std::vector<unsigned char>& tiling, const Record& record) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(&record);
  tiling.insert(tiling.end(), bytes, bytes + sizeof record);
}

class Tiler {
 public:
  Tiler(const Chip& chip, const Route& route, map::Loop row)
      : chip_(chip), route_(route), row_(row) {
    const VectorProgram& program = route.program;
    const bool computes = !program.ops.empty();
    const std::int64_t room = chip.buffer_bytes / (program.uses_both_halves ? 2 : 1);
    const std::int64_t cell_bytes = computes ? program.widest_cell_bytes : route.dst_cell_bytes;
    row_alignment_ = computes ? kUbBlockBytes / program.narrowest_cell_bytes : 1;
    const std::int64_t most = std::min(room / cell_bytes, route.max_row_cells);
    row_tile_ =
        std::min({round_up(even_tile(row.count, most), kRowTileAlignment), most, row.count});
    rows_per_tile_ =
        room / round_up(round_up(row_tile_, row_alignment_) * cell_bytes, kUbBlockBytes);
  }

  /// `walk` is what is outside the row.
  void append(map::Walk walk, std::vector<unsigned char>& tiling) const {
    const Grid grid = best_grid(walk.loops);
    const map::Loop* longest =
        std::max_element(walk.loops.begin(), walk.loops.end(),
                         [](const map::Loop& a, const map::Loop& b) { return a.count < b.count; });
    if (longest == walk.loops.end() || !route_.loads() || can_load(longest->src_step)) {
      return append_task(walk, grid, tiling);
    }
    // Folded in two, such a loop is a grid by itself: n rows take about 2 sqrt(n) instructions.
    const std::size_t index = longest - walk.loops.begin();
    const std::int64_t count = longest->count;
    const auto side = static_cast<std::int64_t>(std::sqrt(std::min(count, rows_per_tile_)));
    map::Walk folded = walk;
    map::factor(folded, index, side);
    const Grid folded_grid = best_grid(folded.loops);
    if (2 * folded_grid.cost >= grid.cost) return append_task(walk, grid, tiling);
    append_task(folded, folded_grid, tiling);
    if (count % side == 0) return;
    map::narrow(walk, index, count - count % side, count);
    append(walk, tiling);
  }

 private:
  bool can_load(std::int64_t step) const {
    const std::int64_t least = chip_.rereads ? 0 : row_tile_ * route_.src_cell_bytes;
    return step >= least && step <= chip_.max_gap_bytes;
  }

  bool can_store(std::int64_t step) const {
    return step >= row_tile_ * route_.dst_cell_bytes && step <= chip_.max_gap_bytes;
  }

  Grid best_grid(const map::Loops& loops) const {
    Grid best;
    for (int load = kNone; load < std::ssize(loops); ++load) {
      if (load != kNone && !(route_.loads() && can_load(std::abs(loops[load].src_step)))) continue;
      for (int store = kNone; store < std::ssize(loops); ++store) {
        if (store != kNone && !can_store(loops[store].dst_step)) continue;
        if (store != kNone && store == load && loops[load].src_step < 0) continue;
        try_tiles(loops, {load, store}, best);
      }
    }
    return best;
  }

  void try_tiles(const map::Loops& loops, Grid grid, Grid& best) const {
    const auto tile_of = [&](int loop, std::int64_t most) -> std::int64_t {
      return loop == kNone ? 1 : even_tile(loops[loop].count, std::min(most, chip_.max_bursts));
    };
    const std::int64_t largest = tile_of(grid.inner(), rows_per_tile_);
    for (std::int64_t most = largest; most > 0; most = most * 2 / 3) {
      grid.inner_tile = tile_of(grid.inner(), most);
      grid.outer_tile = tile_of(grid.outer(), rows_per_tile_ / grid.inner_tile);
      grid.cost = cost_of(loops, grid);
      if (grid.cost < best.cost) best = grid;
    }
  }

  static std::int64_t tile_of(const Grid& grid, int loop) {
    return loop == grid.inner() ? grid.inner_tile : loop == grid.outer() ? grid.outer_tile : 1;
  }

  /// In bytes, for one tile of the row. A tile that only repeats the last is not loaded again.
  double cost_of(const map::Loops& loops, const Grid& grid) const {
    double stores = 1;
    double loads = route_.loads() ? 1 : 0;
    double loaded_rows = loads;
    for (int i = 0; i < std::ssize(loops); ++i) {
      const std::int64_t tile = tile_of(grid, i);
      const std::int64_t distinct = loops[i].src_step == 0 ? tile : loops[i].count;
      stores *= i == grid.store ? ceil_div(loops[i].count, tile) : loops[i].count;
      loads *= i == grid.load ? ceil_div(distinct, tile) : distinct;
      loaded_rows *= distinct;
    }
    return (loads + stores) * kInstructionBytes + loaded_rows * row_tile_ * route_.src_cell_bytes;
  }

  void append_task(map::Walk walk, const Grid& grid, std::vector<unsigned char>& tiling) const {
    if (grid.load != kNone && walk.loops[grid.load].src_step < 0) {
      map::Loop& loop = walk.loops[grid.load];
      walk.src += (loop.count - 1) * loop.src_step;
      walk.dst += (loop.count - 1) * loop.dst_step;
      loop = {loop.count, -loop.dst_step, -loop.src_step};
    }
    const int row = static_cast<int>(walk.loops.size());
    walk.loops.push_back(row_);
    const std::vector<int> order = advancing_order(walk.loops, grid);
    const auto place_of = [&](int loop) {
      const auto place = std::find(order.begin(), order.end(), loop) - order.begin();
      return loop == kNone ? kNoLoop : static_cast<std::uint8_t>(place);
    };
    append_record(tiling, Task{.src_offset = walk.src,
                               .dst_offset = walk.dst,
                               .source_slot = route_.source_slot,
                               .target_slot = route_.target_slot,
                               .src_cell_bytes = static_cast<std::uint16_t>(route_.src_cell_bytes),
                               .dst_cell_bytes = static_cast<std::uint16_t>(route_.dst_cell_bytes),
                               .row_alignment = static_cast<std::uint8_t>(row_alignment_),
                               .loop_count = static_cast<std::uint8_t>(order.size()),
                               .op_count = static_cast<std::uint8_t>(route_.program.ops.size()),
                               .start_count = static_cast<std::uint8_t>(route_.starts.size()),
                               .row_loop = place_of(row),
                               .inner_loop = place_of(grid.inner()),
                               .outer_loop = place_of(grid.outer()),
                               .load_loop = place_of(grid.load),
                               .store_loop = place_of(grid.store),
                               .result_half = route_.program.result_half,
                               .is_idle_in_place = route_.is_idle_in_place,
                               .unused = 0});
    for (const int i : order) {
      const map::Loop& loop = walk.loops[i];
      append_record(tiling, TaskLoop{loop.count, i == row ? row_tile_ : tile_of(grid, i),
                                     loop.src_step, loop.dst_step});
    }
    for (const VectorOp& op : route_.program.ops) append_record(tiling, op);
    for (const StartTerm& term : route_.starts) append_record(tiling, term);
  }

  /// Innermost first, but the loops that repeat a tile come before all others, and of those the
  /// ones that do not span it, whose last tile is like the rest.
  static std::vector<int> advancing_order(const map::Loops& loops, const Grid& grid) {
    const int row = static_cast<int>(loops.size()) - 1;
    const auto precedence = [&](int i) {
      if (loops[i].src_step != 0) return 2;
      return i == row || i == grid.inner() || i == grid.outer() ? 1 : 0;
    };
    std::vector<int> order;
    for (int turn = 0; turn <= 2; ++turn) {
      for (int i = row; i >= 0; --i) {
        if (precedence(i) == turn) order.push_back(i);
      }
    }
    return order;
  }

  const Chip& chip_;
  const Route& route_;
  map::Loop row_;
  std::int64_t row_alignment_;
  std::int64_t row_tile_;
  std::int64_t rows_per_tile_;
};

}  // namespace

void append_tasks(const Chip& chip, const Part& part, std::vector<unsigned char>& tiling) {
  map::Walk walk = part.walk;
  walk.loops.pop_back();
  map::tidy(walk);
  Tiler(chip, *part.route, part.walk.loops.back()).append(walk, tiling);
}

}  // namespace restride::ascend

#include "ascend/tasks.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

// A copy instruction has one loop of bursts, whose addresses must rise. So a tile is a grid of
// rows, which is loaded along its inner loop and may be stored along its outer one. That lets a
// reversed loop, which rises on only one side, go in bursts on both. A side on which the whole grid
// is evenly spaced moves it in one instruction.

namespace restride::ascend {
namespace {

/// To weigh instructions against loading the same bytes again, one counts as this many. A guess.
constexpr double kInstructionBytes = 1024;

/// Tiles of a long row start at multiples of this many cells, and so keep the row's alignment.
constexpr std::int64_t kRowTileAlignment = 512;

constexpr int kNone = -1;

/// Which loops of a walk span a tile, and how far.
struct Grid {
  bool spans(Along along, int loop) const {
    return (loop == inner && (along & kAlongInner) != 0) ||
           (loop == outer && (along & kAlongOuter) != 0);
  }

  std::int64_t tile_of(int loop) const {
    return loop == inner ? inner_tile : loop == outer ? outer_tile : 1;
  }

  int inner = kNone;
  int outer = kNone;
  Along load = kAlongNeither;
  Along store = kAlongNeither;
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

  /// Calls `visit(walk, grid)` for each task. `walk` is what is outside the row.
  template <class Visit>
  void for_each_task(map::Walk walk, const Visit& visit) const {
    const Grid grid = best_grid(walk.loops);
    const map::Loop* longest =
        std::max_element(walk.loops.begin(), walk.loops.end(),
                         [](const map::Loop& a, const map::Loop& b) { return a.count < b.count; });
    if (longest == walk.loops.end() || !route_.loads() || can_load(longest->src_step)) {
      return visit(walk, grid);
    }
    // Folded in two, such a loop is a grid by itself: n rows take about 2 sqrt(n) instructions.
    const std::size_t index = longest - walk.loops.begin();
    const std::int64_t count = longest->count;
    const auto side = static_cast<std::int64_t>(std::sqrt(std::min(count, rows_per_tile_)));
    map::Walk folded = walk;
    map::factor(folded, index, side);
    const Grid folded_grid = best_grid(folded.loops);
    if (2 * folded_grid.cost >= grid.cost) return visit(walk, grid);
    visit(folded, folded_grid);
    if (count % side == 0) return;
    map::narrow(walk, index, count - count % side, count);
    for_each_task(walk, visit);
  }

  double loaded_bytes(const map::Loops& loops, const Grid& grid) const {
    const std::int64_t cells = row_.src_step == 0 ? row_tile_ : row_.count;
    return loaded_rows(loops, grid) * static_cast<double>(cells * route_.src_cell_bytes);
  }

  void append_task(map::Walk walk, const Grid& grid, std::vector<unsigned char>& tiling) const {
    if (grid.load != kAlongNeither && walk.loops[grid.inner].src_step < 0) {
      map::Loop& loop = walk.loops[grid.inner];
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
                               .inner_loop = place_of(grid.inner),
                               .outer_loop = place_of(grid.outer),
                               .load = grid.load,
                               .store = grid.store,
                               .result_half = route_.program.result_half,
                               .is_idle_in_place = route_.is_idle_in_place,
                               .starts_count_nibbles = route_.starts_count_nibbles});
    for (const int i : order) {
      const map::Loop& loop = walk.loops[i];
      append_record(tiling, TaskLoop{loop.count, i == row ? row_tile_ : grid.tile_of(i),
                                     loop.src_step, loop.dst_step});
    }
    for (const VectorOp& op : route_.program.ops) append_record(tiling, op);
    for (const StartTerm& term : route_.starts) append_record(tiling, term);
  }

 private:
  bool can_load(std::int64_t step) const {
    const std::int64_t least = chip_.rereads ? 0 : row_tile_ * route_.src_cell_bytes;
    return step >= least && step <= chip_.max_gap_bytes;
  }

  bool can_store(std::int64_t step) const {
    return step >= row_tile_ * route_.dst_cell_bytes && step <= chip_.max_gap_bytes;
  }

  /// A load that runs along a reversed loop turns it round, and so reverses it for the store.
  bool is_possible(const map::Loops& loops, const Grid& grid) const {
    if (((grid.load | grid.store) & kAlongOuter) != (grid.outer == kNone ? 0 : kAlongOuter)) {
      return false;
    }
    const map::Loop& inner = loops[grid.inner];
    const map::Loop& outer = loops[grid.outer == kNone ? grid.inner : grid.outer];
    const bool loads_inner = grid.load != kAlongNeither;
    if (loads_inner && !(route_.loads() && can_load(std::abs(inner.src_step)))) return false;
    if (grid.load == kAlongBoth && !continues(outer.src_step, inner.count, inner.src_step)) {
      return false;
    }
    if (grid.store == kAlongNeither) return true;
    if (grid.store == kAlongOuter) return can_store(outer.dst_step);
    if (loads_inner && inner.src_step < 0) return false;
    return can_store(inner.dst_step) &&
           (grid.store == kAlongInner || continues(outer.dst_step, inner.count, inner.dst_step));
  }

  bool continues(std::int64_t outer_step, std::int64_t count, std::int64_t inner_step) const {
    return count <= std::min(rows_per_tile_, chip_.max_bursts) && inner_step >= 0 &&
           outer_step == count * inner_step;
  }

  Grid best_grid(const map::Loops& loops) const {
    Grid best;
    best.cost = cost_of(loops, best);
    for (int inner = 0; inner < std::ssize(loops); ++inner) {
      for (int outer = kNone; outer < std::ssize(loops); ++outer) {
        if (outer == inner) continue;
        for (const Along load : {kAlongNeither, kAlongInner, kAlongBoth}) {
          for (const Along store : {kAlongNeither, kAlongInner, kAlongOuter, kAlongBoth}) {
            const Grid grid = {inner, outer, load, store};
            if (is_possible(loops, grid)) try_tiles(loops, grid, best);
          }
        }
      }
    }
    return best;
  }

  void try_tiles(const map::Loops& loops, Grid grid, Grid& best) const {
    const auto tile_of = [&](int loop, std::int64_t most) -> std::int64_t {
      return loop == kNone ? 1 : even_tile(loops[loop].count, std::min(most, chip_.max_bursts));
    };
    const bool moves_whole_grid = grid.load == kAlongBoth || grid.store == kAlongBoth;
    const std::int64_t rows =
        moves_whole_grid ? std::min(rows_per_tile_, chip_.max_bursts) : rows_per_tile_;
    for (std::int64_t most = tile_of(grid.inner, rows); most > 0; most = most * 2 / 3) {
      grid.inner_tile = tile_of(grid.inner, most);
      grid.outer_tile = tile_of(grid.outer, rows / grid.inner_tile);
      grid.cost = cost_of(loops, grid);
      if (grid.cost < best.cost) best = grid;
      if (moves_whole_grid) break;
    }
  }

  /// A tile that only repeats the last is not loaded again.
  static std::int64_t loaded_count(const map::Loops& loops, const Grid& grid, int loop) {
    return loops[loop].src_step == 0 ? grid.tile_of(loop) : loops[loop].count;
  }

  double loaded_rows(const map::Loops& loops, const Grid& grid) const {
    double rows = route_.loads() ? 1 : 0;
    for (int i = 0; i < std::ssize(loops); ++i) rows *= loaded_count(loops, grid, i);
    return rows;
  }

  /// In bytes, for one tile of the row.
  double cost_of(const map::Loops& loops, const Grid& grid) const {
    double stores = 1;
    double loads = route_.loads() ? 1 : 0;
    for (int i = 0; i < std::ssize(loops); ++i) {
      const std::int64_t tile = grid.tile_of(i);
      stores *= ceil_div(loops[i].count, grid.spans(grid.store, i) ? tile : 1);
      loads *= ceil_div(loaded_count(loops, grid, i), grid.spans(grid.load, i) ? tile : 1);
    }
    return (loads + stores) * kInstructionBytes +
           loaded_rows(loops, grid) * round_up(row_tile_ * route_.src_cell_bytes, kUbBlockBytes);
  }

  /// Innermost first, but the loops that repeat a tile come before all others, and of those the
  /// ones that do not span it, whose last tile is like the rest.
  static std::vector<int> advancing_order(const map::Loops& loops, const Grid& grid) {
    const int row = static_cast<int>(loops.size()) - 1;
    const auto precedence = [&](int i) {
      if (loops[i].src_step != 0) return 2;
      return i == row || i == grid.inner || i == grid.outer ? 1 : 0;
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

map::Walk outside_row(const Part& part) {
  map::Walk walk = part.walk;
  walk.loops.pop_back();
  map::tidy(walk);
  return walk;
}

}  // namespace

void append_tasks(const Chip& chip, const Part& part, std::vector<unsigned char>& tiling) {
  const Tiler tiler(chip, *part.route, part.walk.loops.back());
  tiler.for_each_task(outside_row(part), [&](const map::Walk& walk, const Grid& grid) {
    tiler.append_task(walk, grid, tiling);
  });
}

double loaded_bytes(const Chip& chip, const Part& part) {
  const Tiler tiler(chip, *part.route, part.walk.loops.back());
  double bytes = 0;
  tiler.for_each_task(outside_row(part), [&](const map::Walk& walk, const Grid& grid) {
    bytes += tiler.loaded_bytes(walk.loops, grid);
  });
  return bytes;
}

}  // namespace restride::ascend

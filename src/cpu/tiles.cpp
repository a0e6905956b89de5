#include "cpu/tiles.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "cpu/groups.h"

namespace restride::cpu {
namespace {

/// With its source, a tile fills an L1 cache.
constexpr std::int64_t kTileBytes = 16 << 10;
/// A streamed tile is larger, and this much wider than tall, for longer rows. Measured
/// on 16 MiB of float32: 70% of a copy's speed, against 40% with the smaller one.
constexpr std::int64_t kWideTileBytes = 32 << 10;
constexpr std::int64_t kWideTileAspect = 4;
/// Longer runs waste little of the lines at their ends, in whatever order they are read.
constexpr std::int64_t kMaxTiledRunBytes = 512;

/// A source that is read in a few sweeps of this size stays in the L2 cache between them.
constexpr std::int64_t kMaxSweptBytes = 256 << 10;
constexpr std::int64_t kMaxSweeps = 4;

/// How many turns of each loop make a tile of about `tile_cells` that uses whole cache lines on
/// both sides. At most two loops are cut at anything but 1. Nothing if blocks in the order of the
/// destination do as well.
std::optional<Dims> tile_of(const Part& part, std::int64_t tile_cells, std::int64_t aspect) {
  const Run run = run_of(part);
  const std::int64_t run_bytes = run.cells * part.src_cell_bytes;
  if (run.outer_loops < 2 || run_bytes >= kMaxTiledRunBytes) return std::nullopt;
  const map::Loops& loops = part.loops;
  const std::int64_t tile_runs = std::max<std::int64_t>(tile_cells / run.cells, 1);

  // One side of the tile follows the source, for as long as that is nearly dense.
  Dims tile(loops.size(), 1);
  if (run.outer_loops < loops.size()) tile.back() = run.cells;
  Dims order(run.outer_loops);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) {
    return std::abs(loops[a].src_step) < std::abs(loops[b].src_step);
  });
  const auto side = std::max(static_cast<std::int64_t>(std::sqrt(tile_runs / aspect)),
                             kCacheLineBytes / run_bytes);
  std::int64_t runs = 1;
  std::int64_t extent = run_bytes;
  std::size_t outermost = run.outer_loops;
  for (const std::size_t i : order) {
    const std::int64_t step = std::abs(loops[i].src_step);
    if (step == 0) continue;
    if (step >= extent + kCacheLineBytes || 2 * runs > side) break;
    tile[i] = even_cut(loops[i].count, side / runs, step);
    runs *= tile[i];
    extent += (tile[i] - 1) * step;
    outermost = std::min(outermost, i);
    if (tile[i] < loops[i].count) break;
  }

  // What the loops inside that side would sweep between two visits of a line.
  std::int64_t swept_runs = 1;
  std::int64_t written_runs = 1;
  std::int64_t nearest_step = kCacheLineBytes + run_bytes;
  bool leaves_side = false;
  for (std::size_t i = outermost + 1; i < run.outer_loops; ++i) {
    written_runs *= loops[i].count;
    if (loops[i].src_step == 0) continue;
    swept_runs *= loops[i].count;
    nearest_step = std::min(nearest_step, std::abs(loops[i].src_step));
    leaves_side |= tile[i] < loops[i].count;
  }
  if (!leaves_side || written_runs * run_bytes <= kCacheLineBytes) return std::nullopt;
  if (nearest_step <= std::min(kMaxSweeps * run_bytes, kCacheLineBytes) &&
      swept_runs * nearest_step <= kMaxSweptBytes) {
    return std::nullopt;
  }

  // The other side follows the destination.
  for (std::size_t i = run.outer_loops; i-- > 0;) {
    const std::int64_t others = runs / tile[i];
    tile[i] = even_cut(loops[i].count, std::max(tile[i], tile_runs / others), loops[i].dst_step);
    runs = others * tile[i];
    if (tile[i] < loops[i].count) break;
  }
  return tile;
}

/// Tiles follow each other in the order of the source, unless their stores would then evict each
/// other. Returns the loop that goes fastest, or null for a single tile.
const map::Loop* fastest_loop(const Part& part, const Dims& tile, bool streams) {
  const map::Loop* innermost = nullptr;
  const map::Loop* nearest = nullptr;
  for (std::size_t i = 0; i < tile.size(); ++i) {
    const map::Loop& loop = part.loops[i];
    if (tile[i] >= loop.count) continue;
    innermost = &loop;
    if (loop.src_step != 0 &&
        (nearest == nullptr || std::abs(loop.src_step) < std::abs(nearest->src_step))) {
      nearest = &loop;
    }
  }
  return nearest == nullptr || (aliases(nearest->dst_step) && !streams) ? innermost : nearest;
}

/// The group cuts the fastest loop. What another leaves over becomes a group of its own.
void add_tiles(Schedule& schedule, const plan::Program& program, Part part, const Dims& tile) {
  const map::Loop* const fastest = fastest_loop(part, tile, schedule.streams);
  if (fastest == nullptr) {
    map::tidy(part);
    return add_group(schedule, program, {&part, 1}, 0, 1);
  }
  map::Loops loops;
  map::Loops own;
  for (std::size_t i = 0; i < tile.size(); ++i) {
    map::Loop& loop = part.loops[i];
    if (&loop == fastest) continue;
    const std::int64_t turns = std::min(tile[i], loop.count);
    if (const std::int64_t left = loop.count % turns; left > 0) {
      loop.count -= left;
      Part rest = part;
      rest.dst += loop.count * loop.dst_step;
      rest.src += loop.count * loop.src_step;
      rest.loops[i].count = left;
      add_tiles(schedule, program, std::move(rest), tile);
    }
    loops.push_back({loop.count / turns, turns * loop.dst_step, turns * loop.src_step});
    own.push_back({turns, loop.dst_step, loop.src_step});
  }
  loops.push_back(*fastest);
  const std::size_t depth = loops.size();
  const std::int64_t per_block = tile[fastest - part.loops.begin()];
  for (const map::Loop& loop : own) loops.push_back(loop);
  part.loops = std::move(loops);
  add_group(schedule, program, {&part, 1}, depth, per_block);
}

}  // namespace

bool add_tiled(Schedule& schedule, const plan::Program& program, Part& part) {
  const std::int64_t cells = (schedule.streams ? kWideTileBytes : kTileBytes) / part.cell_weight();
  if (own_cells(part, 0) <= kTileBytes / part.cell_weight()) return false;
  const std::optional<Dims> tile = tile_of(part, cells, schedule.streams ? kWideTileAspect : 1);
  if (tile) add_tiles(schedule, program, std::move(part), *tile);
  return tile.has_value();
}

}  // namespace restride::cpu

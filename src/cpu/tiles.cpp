#include "cpu/tiles.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace restride::cpu {
namespace {

/// Longer runs waste little of the lines at their ends, in whatever order they are read.
constexpr std::int64_t kMaxTiledRunBytes = 512;

/// A source that is read in a few sweeps of this size stays in the L2 cache between them.
constexpr std::int64_t kMaxSweptBytes = 256 << 10;
constexpr std::int64_t kMaxSweeps = 4;

std::int64_t granule_for(std::int64_t step) {
  return kCacheLineBytes / std::gcd(step, kCacheLineBytes);
}

}  // namespace

std::int64_t even_cut(std::int64_t count, std::int64_t wanted, std::int64_t granule) {
  if (count <= wanted + wanted / 4) return count;
  while (granule > wanted / 2 && granule > 1) granule /= 2;
  return round_up(ceil_div(count, ceil_div(count, std::max<std::int64_t>(wanted, 1))), granule);
}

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
    tile[i] = even_cut(loops[i].count, side / runs, granule_for(step));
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
      swept_runs * nearest_step <= kMaxSweptBytes)
    return std::nullopt;

  // The other side follows the destination.
  for (std::size_t i = run.outer_loops; i-- > 0;) {
    const std::int64_t others = runs / tile[i];
    tile[i] = even_cut(loops[i].count, std::max(tile[i], tile_runs / others),
                       granule_for(loops[i].dst_step));
    runs = others * tile[i];
    if (tile[i] < loops[i].count) break;
  }
  return tile;
}

}  // namespace restride::cpu

#include "cpu/blocking/tiles.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <vector>

#include "cpu/blocking/group_loops.h"
#include "cpu/blocking/groups.h"

namespace restride::cpu {
namespace {

/// How many iterations of each loop make a tile of about `tile_cells` that uses whole cache lines
/// on both sides, and is `aspect` times longer in the destination than in the source. Returns
/// nothing if blocks in the order of the destination do as well.
std::optional<Dims> tile_of(const Part& part, std::int64_t tile_cells, std::int64_t aspect) {
  const Row row = row_of(part);
  const std::int64_t row_bytes = row.cells * part.src_cell_bytes;
  if (row.outer_loops < 2 || row_bytes >= kMaxTiledRowBytes) return std::nullopt;
  const map::Loops& loops = part.loops;
  const std::int64_t tile_rows = std::max<std::int64_t>(tile_cells / row.cells, 1);

  // One side of the tile takes the loops with the shortest source steps, for as long as they skip
  // no cache line.
  Dims tile(loops.size(), 1);
  if (row.outer_loops < loops.size()) tile.back() = row.cells;
  Dims order(row.outer_loops);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) {
    return std::abs(loops[a].src_step) < std::abs(loops[b].src_step);
  });
  const auto side = std::max(static_cast<std::int64_t>(std::sqrt(tile_rows / aspect)),
                             kCacheLineBytes / row_bytes);
  std::int64_t rows = 1;
  std::int64_t extent = row_bytes;
  std::size_t outermost = row.outer_loops;
  for (const std::size_t i : order) {
    const std::int64_t step = std::abs(loops[i].src_step);
    if (step == 0) continue;
    if (step >= extent + kCacheLineBytes || 2 * rows > side) break;
    tile[i] = even_cut(loops[i].count, side / rows, step);
    rows *= tile[i];
    extent += (tile[i] - 1) * step;
    outermost = std::min(outermost, i);
    if (tile[i] < loops[i].count) break;
  }

  // Without tiles, the loops inside that side would run between two reads of a cache line. If the
  // side holds them all, or they write next to nothing, the line is still in the cache by then.
  std::int64_t written_rows = 1;
  bool leaves_side = false;
  for (std::size_t i = outermost + 1; i < row.outer_loops; ++i) {
    written_rows *= loops[i].count;
    leaves_side |= !is_repeat(loops[i]) && tile[i] < loops[i].count;
  }
  if (!leaves_side || written_rows * row.cells * part.dst_cell_bytes <= kCacheLineBytes) {
    return std::nullopt;
  }

  // The other side takes the innermost loops, which follow the destination.
  for (std::size_t i = row.outer_loops; i-- > 0;) {
    const std::int64_t others = rows / tile[i];
    tile[i] = even_cut(loops[i].count, std::max(tile[i], tile_rows / others), loops[i].dst_step);
    rows = others * tile[i];
    if (tile[i] < loops[i].count) break;
  }

  if (rows * row.cells > kMaxTileBytes / part.cell_weight()) return std::nullopt;

  // The tile takes in repeats, since copying it is cheaper than transposing it again.
  for (std::size_t i = 0; i < row.outer_loops; ++i) {
    const std::int64_t repeated_bytes =
        size_product(rows * row.cells * part.cell_weight(), loops[i].count);
    if (!is_repeat(loops[i]) || tile[i] > 1 || repeated_bytes > kMaxTileBytes) continue;
    tile[i] = loops[i].count;
    rows *= tile[i];
  }
  return tile;
}

/// The loop along which one tile follows another. That is the source's order, which the hardware
/// prefetches. It is the destination's if a whole row of tiles there stays in the L2 cache, or if
/// the stores of successive tiles would evict each other.
std::size_t fastest_loop(const Part& part, const Dims& tile, bool streams) {
  std::size_t innermost = 0;
  std::optional<std::size_t> nearest;
  for (std::size_t i = 0; i < tile.size(); ++i) {
    const map::Loop& loop = part.loops[i];
    if (tile[i] >= loop.count) continue;
    innermost = i;
    if (!is_repeat(loop) &&
        (!nearest || std::abs(loop.src_step) < std::abs(part.loops[*nearest].src_step))) {
      nearest = i;
    }
  }
  if (!nearest || (!streams && part.loops[innermost].count <= kTilesInL2Cache * tile[innermost])) {
    return innermost;
  }
  return aliases(part.loops[*nearest].dst_step) && !streams ? innermost : *nearest;
}

/// Adds the groups for a tile of the loops that the parts share. A group may have a shorter last
/// block only in its innermost loop, `fastest`. So what the tile leaves over of any other loop
/// becomes a group of its own.
void add_tiles(Schedule& schedule, const plan::Program& program, Parts parts, const Dims& tile,
               std::size_t fastest) {
  for (std::size_t i = 0; i < tile.size(); ++i) {
    const std::int64_t count = parts[0].loops[i].count;
    if (i == fastest || count <= tile[i] || count % tile[i] == 0) continue;
    std::vector<Part> rest(parts.begin(), parts.end());
    for (Part& part : rest) cut_loop(part, i, {count - count % tile[i], count});
    for (Part& part : parts) cut_loop(part, i, {0, count - count % tile[i]});
    add_tiles(schedule, program, rest, tile, fastest);
  }
  for (Part& part : parts) {
    map::Loops loops;
    map::Loops own(part.loops.begin() + tile.size(), part.loops.end());
    for (std::size_t i = 0; i < tile.size(); ++i) {
      if (i == fastest) continue;
      const map::Loop& loop = part.loops[i];
      const std::int64_t iterations = std::min(tile[i], loop.count);
      loops.push_back(
          {loop.count / iterations, iterations * loop.dst_step, iterations * loop.src_step});
      own.push_back({iterations, loop.dst_step, loop.src_step});
    }
    loops.push_back(part.loops[fastest]);
    for (const map::Loop& loop : own) loops.push_back(loop);
    part.loops = std::move(loops);
  }
  add_group(schedule, program, parts, tile.size(),
            std::min(tile[fastest], parts[0].loops[tile.size() - 1].count));
}

/// A stand-in for all of the parts: the largest, with one whole period as each of its cells.
Part with_periods_as_cells(Parts parts, std::size_t depth) {
  Part part = largest(parts, depth);
  if (depth == part.loops.size() && parts.size() == 1) return part;
  if (depth < part.loops.size()) part.src_cell_bytes *= row_of(part).cells;
  part.dst_cell_bytes = weight_of(parts, depth);
  part.conversion = nullptr;
  part.loops.resize(depth);
  return part;
}

}  // namespace

std::int64_t periods_per_source_line(Parts parts, std::size_t depth) {
  std::int64_t periods = 1;
  for (const Part& part : parts) {
    for (std::size_t i = 0; i < depth; ++i) {
      const map::Loop& loop = part.loops[i];
      if (is_repeat(loop)) continue;
      periods = std::max(periods, std::min(loop.count, kCacheLineBytes / std::abs(loop.src_step)));
    }
  }
  return periods;
}

bool has_short_periods(Part& part) {
  std::size_t i = part.loops.size();
  std::int64_t bytes = part.dst_cell_bytes;
  for (; i > 0 && part.loops[i - 1].dst_step == bytes; --i) bytes *= part.loops[i - 1].count;
  return i > 0 && part.loops[i - 1].dst_step <= kTileBytes / periods_per_source_line({&part, 1}, i);
}

bool add_tiled(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth) {
  if (depth < 2 || weight_of(parts, 0) <= kTileBytes) return false;
  const Part whole = with_periods_as_cells(parts, depth);
  const std::int64_t cells =
      (schedule.streams ? kStreamedTileBytes : kTileBytes) / whole.cell_weight();
  const std::optional<Dims> tile =
      tile_of(whole, cells, schedule.streams ? kStreamedTileAspect : 1);
  if (tile) {
    add_tiles(schedule, program, parts, *tile, fastest_loop(whole, *tile, schedule.streams));
  }
  return tile.has_value();
}

}  // namespace restride::cpu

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

struct TileShape {
  /// How many of a part's rows it holds, and how many of those are neighbours in the source.
  std::int64_t rows;
  std::int64_t source_side;
  /// Whether one tile follows another in the order of the source, or else of the destination.
  bool follows_source;
};

/// How many iterations of each loop make a tile of about this shape, which uses whole cache lines
/// on both sides. Returns nothing if blocks in the order of the destination do as well.
std::optional<Dims> tile_of(const Part& part, const TileShape& shape) {
  const Row row = row_of(part);
  const std::int64_t row_bytes = row.cells * part.src_cell_bytes;
  if (row_bytes >= kMaxTiledRowBytes) return std::nullopt;
  const map::Loops& loops = part.loops;

  // One side of the tile takes the loops with the shortest source steps, for as long as they skip
  // no cache line.
  Dims tile(loops.size(), 1);
  if (row.outer_loops < loops.size()) tile.back() = row.cells;
  Dims order(row.outer_loops);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) {
    return std::abs(loops[a].src_step) < std::abs(loops[b].src_step);
  });
  const std::int64_t side = std::max(shape.source_side, kCacheLineBytes / row_bytes);
  std::int64_t rows = 1;
  std::int64_t extent = row_bytes;
  std::size_t outermost = row.outer_loops;
  for (const std::size_t i : order) {
    const std::int64_t step = std::abs(loops[i].src_step);
    if (step == 0) continue;
    if (step >= extent + kCacheLineBytes || 2 * rows > side) break;
    // A loop that is a little too long is better whole than in two short halves.
    const bool nearly_fits = loops[i].count <= 3 * side / 2 / rows;
    tile[i] = nearly_fits ? loops[i].count : even_cut(loops[i].count, side / rows, step);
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
    tile[i] = even_cut(loops[i].count, std::max(tile[i], shape.rows / others), loops[i].dst_step);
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

/// The loop along which one tile follows another.
std::size_t fastest_loop(const Part& part, const Dims& tile, const TileShape& shape) {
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
  return nearest && shape.follows_source ? *nearest : innermost;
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

/// `whole` stands for all of the parts, and has two loops or more around its rows.
TileShape shape_for(const Schedule& schedule, Parts parts, const Part& whole) {
  const Row row = row_of(whole);
  const std::int64_t rows =
      std::max<std::int64_t>(kTileBytes / (row.cells * whole.cell_weight()), 1);
  const map::Loop& across = whole.loops[row.outer_loops - 1];
  const std::int64_t across_bytes = across.count * across.dst_step;
  const auto with_width = [&](std::int64_t bytes, bool follows_source) {
    return TileShape{rows, rows / std::max<std::int64_t>(bytes / across.dst_step, 1),
                     follows_source};
  };
  if (streams_own_squares(schedule, parts)) return with_width(kStreamedSquaresTileWidthBytes, true);
  if (schedule.streams()) {
    const std::int64_t width = across_bytes % kCacheLineBytes == 0
                                   ? kStreamedTileWidthBytes
                                   : kUnalignedStreamedTileWidthBytes;
    return with_width(
        across_bytes > width && across_bytes <= kMaxUncutStreamedWidthBytes ? across_bytes : width,
        true);
  }

  const auto reads_nearer = [](const map::Loop& a, const map::Loop& b) {
    return !is_repeat(a) && (is_repeat(b) || std::abs(a.src_step) < std::abs(b.src_step));
  };
  const map::Loop& along = *std::min_element(whole.loops.begin(), &across + 1, reads_nearer);
  const bool has_few_sets = along.dst_step % kFlatTileStepBytes == 0;
  const double aspect = has_few_sets ? kFlatTileAspect : kTileAspect;
  TileShape shape = {rows, static_cast<std::int64_t>(std::sqrt(static_cast<double>(rows) / aspect)),
                     has_few_sets};
  if (across_bytes <= kMaxUncutWidthBytes)
    shape.source_side = std::min(shape.source_side, rows / across.count);
  return shape;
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
  return i > 0 &&
         part.loops[i - 1].dst_step <= kMinTiledBytes / periods_per_source_line({&part, 1}, i);
}

bool add_tiled(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth) {
  if (depth < 2 || weight_of(parts, 0) <= kMinTiledBytes) return false;
  const Part whole = with_periods_as_cells(parts, depth);
  if (row_of(whole).outer_loops < 2) return false;
  const TileShape shape = shape_for(schedule, parts, whole);
  const std::optional<Dims> tile = tile_of(whole, shape);
  if (tile) add_tiles(schedule, program, parts, *tile, fastest_loop(whole, *tile, shape));
  return tile.has_value();
}

}  // namespace restride::cpu

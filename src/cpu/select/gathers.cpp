#include "cpu/select/gathers.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/layout.h"
#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

/// The numbers of the part's loops, from the shortest source step to the longest.
Dims source_order(const Part& part) {
  Dims order(part.loops.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(part.loops[a].src_step) < std::abs(part.loops[b].src_step);
  });
  return order;
}

/// Whether the part transposes or reverses its slices, which other kernels do better than short
/// rows would.
bool has_longer_rows_in_source_order(const Part& part) {
  const std::int64_t row_bytes = row_of(part).cells * part.src_cell_bytes;
  if (row_bytes >= kernels().vector_bytes) return false;
  std::int64_t bytes = part.src_cell_bytes;
  for (const std::int64_t i : source_order(part)) {
    if (std::abs(part.loops[i].src_step) == bytes) bytes *= part.loops[i].count;
  }
  return bytes >= kMinCollectedRowGain * row_bytes;
}

/// Splits a gather in two, as BlockBuilder::split_at_scratch() does. But in between the cells lie
/// in the order of the source, and each only once.
Part split_in_source_order(BlockBuilder& block, Part& part) {
  Part first_half = part;
  std::int64_t bytes = part.src_cell_bytes;
  std::int64_t first_cell = 0;
  for (const std::int64_t i : source_order(part)) {
    map::Loop& loop = part.loops[i];
    if (is_repeat(loop)) {
      first_half.loops[i].count = 1;
      continue;
    }
    // Indices may be read in any direction, but a row of the table only forwards.
    const bool goes_back = part.gather->parts_of(loop.src_step).in_slice < 0;
    if (goes_back) first_cell += (loop.count - 1) * bytes;
    first_half.loops[i].dst_step = loop.src_step = goes_back ? -bytes : bytes;
    bytes *= loop.count;
  }
  first_half.conversion = nullptr;
  first_half.dst_cell_bytes = part.src_cell_bytes;
  first_half.to = part.from = kScratch;
  first_half.dst = part.src = block.take_scratch(bytes) + first_cell;
  part.gather = nullptr;
  map::tidy(part);
  return first_half;
}

/// Removes and returns the loop that `suits`: the innermost, or the longest if that is short. If
/// none does, it returns a loop of one iteration.
template <class Suits>
map::Loop take_loop(map::Loops& loops, Suits suits) {
  const map::Loop* best = nullptr;
  for (std::size_t i = loops.size(); i-- > 0;) {
    if (!suits(loops[i])) continue;
    if (best == nullptr || (best->count < kMinKernelLoopCount && loops[i].count > best->count)) {
      best = &loops[i];
    }
  }
  if (best == nullptr) return {1, 0, 0};
  const map::Loop taken = *best;
  loops.erase(best);
  return taken;
}

void choose_prefetches(const plan::Gather& gather, IndexedRows& rows) {
  const std::int64_t spread = map::src_footprint({0, 0, gather.axis}, 1).size();
  if (spread <= kMaxNearTableBytes) return;
  rows.prefetched_bytes = std::min(rows.row_bytes, kMaxGatherPrefetchedRowBytes);
  const std::int64_t lines = rows.rows.count * ceil_div(rows.prefetched_bytes, kCacheLineBytes);
  rows.prefetched_indices_ahead = ceil_div(kGatherPrefetchedLines, lines);
}

/// For a part without a conversion.
void add_indexed_rows(BlockBuilder& block, Part part) {
  const plan::Gather& gather = *part.gather;
  merge_rows_into_cells(part);
  const bool streams = block.streams(part) && part.dst_cell_bytes >= kMinStreamedRowBytes;
  const map::Loop indices = take_loop(part.loops, [&](const map::Loop& loop) {
    return !is_repeat(loop) && gather.parts_of(loop.src_step).in_slice == 0;
  });
  const auto keeps_index = [&](const map::Loop& loop) {
    return gather.parts_of(loop.src_step).in_indices == 0;
  };
  const map::Loop rows = take_loop(part.loops, [&](const map::Loop& loop) {
    return keeps_index(loop) && (indices.count == 1 || loop.dst_step < indices.dst_step);
  });
  const map::Loop planes = take_loop(part.loops, keeps_index);

  GatherMove move = {
      .gather = &gather,
      .kernel = streams ? kernels().streamed_gather : kernels().gather(part.dst_cell_bytes),
      .rows = {.planes = box_loop_of(planes),
               .dst_step = indices.dst_step,
               .rows = box_loop_of(rows),
               .row_bytes = part.dst_cell_bytes,
               .extent = gather.extent,
               .stride = gather.axis.empty() ? 0 : gather.axis.back().src_step,
               .prefetched_indices_ahead = 0,
               .prefetched_bytes = 0},
      .count = indices.count,
      .index_step = gather.parts_of(indices.src_step).in_indices,
      .index_footprint = footprint(gather.indices)};
  if (indices.count > 1) choose_prefetches(gather, move.rows);
  block.add_box(part, {}, nullptr, nullptr).gather =
      static_cast<const GatherMove*>(block.keep(move));
  block.note(part, kGather);
  if (streams) block.note(part, kStreamed);
}

}  // namespace

Parts add_gathers(BlockBuilder& block, Parts parts) {
  std::size_t left = 0;
  for (Part& part : parts) {
    if (part.gather != nullptr) {
      const bool is_collected =
          part.conversion != nullptr || (has_longer_rows_in_source_order(part) &&
                                         block.has_room(own_cells(part, 0) * part.src_cell_bytes));
      if (!is_collected) {
        add_indexed_rows(block, std::move(part));
        continue;
      }
      add_indexed_rows(block, split_in_source_order(block, part));
    }
    if (Part& kept = parts[left++]; &kept != &part) kept = std::move(part);
  }
  return parts.first(left);
}

}  // namespace restride::cpu

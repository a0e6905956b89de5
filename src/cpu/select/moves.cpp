#include "cpu/select/moves.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/clusters.h"
#include "cpu/select/copies.h"
#include "cpu/select/gathers.h"
#include "cpu/select/rows.h"

// Each kernel does one thing. A part that needs several kernels goes through scratch memory between
// them, so the kernels number layouts plus casts, and not their product.

namespace restride::cpu {
namespace {

/// Whether a cell kernel can read the part's source where it lies.
bool has_long_source_rows(const Part& part) {
  return dense_cells(part.loops, &map::Loop::src_step, part.src_cell_bytes) >=
         std::min(kMinConvertedRowCells, own_cells(part, 0));
}

/// If the parts share a loop that all of them repeat in, returns its index plus one. Otherwise 0.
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

/// Collects the bytes that hold the low halves and those that hold the high ones, and joins them.
void add_nibble_pairs(BlockBuilder& block, Part& part, NibblePair pair) {
  Part low = block.split_at_scratch(part, 1);
  if (pair.high_distance != 0) {
    Part high = low;
    high.src += pair.high_distance;
    high.dst = block.take_scratch(own_cells(part, 0));
    pair.high_distance = high.dst - low.dst;
    add_copy(block, std::move(high));
  }
  add_copy(block, std::move(low));
  map::tidy(part);
  const Row row = row_of(part);
  block.add_rows(part, row.outer_loops, {row.cells, 1, 1}, kernels().join_nibbles,
                 block.keep(pair));
  block.note(part, kNibblePairs);
}

/// Adds the part's conversion. Returns whether that also writes the destination. If not, the part
/// is left as a plain copy out of scratch memory.
bool add_conversion(BlockBuilder& block, Part& part) {
  if (part.conversion->nibble_pair) {
    add_nibble_pairs(block, part, *part.conversion->nibble_pair);
    return true;
  }
  if (!has_long_source_rows(part) && add_casting_copy(block, part)) return true;
  // Only the rows kernel streams, so a streamed part is converted on its way into scratch memory.
  if (block.streams(part) || std::any_of(part.loops.begin(), part.loops.end(), is_repeat)) {
    // Each cell is converted once, and repeated afterwards.
    Part once = block.split_at_scratch(part, part.dst_cell_bytes, Repeats::kKept);
    once.conversion = std::exchange(part.conversion, nullptr);
    if (!add_conversion(block, once)) add_copy(block, std::move(once));
    return false;
  }

  block.note(part, kConvert);
  const std::vector<CellKernel>& chain = std::exchange(part.conversion, nullptr)->cell_kernels;
  const auto add_call = [&](const CellKernel& link, const Part& cells) {
    const Row row = row_of(cells);
    block.add_rows(cells, row.outer_loops, link.row(row.cells), link.kernel, &link.parameters);
  };
  if (!has_long_source_rows(part))
    add_copy(block, block.split_at_scratch(part, part.src_cell_bytes));
  for (const CellKernel& link : chain) {
    map::tidy(part);
    if (&link == &chain.back() &&
        row_of(part).cells >= std::min(kMinConvertedRowCells, own_cells(part, 0))) {
      add_call(link, part);
      return true;
    }
    add_call(link, block.split_at_scratch(part, link.dst_bytes));
  }
  return false;
}

/// If a cluster of short rows has one conversion, assembles it in scratch memory and then converts
/// it as one long row. Returns whether it did.
bool add_converted_together(BlockBuilder& block, Parts cluster) {
  const Part& first = cluster[0];
  const auto converts_alike = [&](const Part& part) { return part.conversion == first.conversion; };
  if (cluster.size() < 2 || !first.needs_cell_kernels() || first.conversion->nibble_pair ||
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
  whole.src = block.take_scratch(scaled(dst.size()));
  whole.loops = {{dst.size() / whole.dst_cell_bytes, whole.dst_cell_bytes, whole.src_cell_bytes}};
  for (Part& part : cluster) {
    part.to = kScratch;
    part.dst = whole.src + scaled(part.dst - dst.lo);
    for (map::Loop& loop : part.loops) loop.dst_step = scaled(loop.dst_step);
    part.dst_cell_bytes = part.src_cell_bytes;
    part.conversion = nullptr;
    block.note(part, kConvert);
  }
  add_copies(block, cluster);
  if (!add_conversion(block, whole)) add_copy(block, std::move(whole));
  return true;
}

/// If a slow cluster writes each period several times, assembles one copy in scratch memory and
/// repeats that in long rows. Returns whether it did.
bool add_repeated(BlockBuilder& block, Parts cluster) {
  const std::size_t depth = depth_past_repeat(cluster);
  if (cluster.size() < 2 || depth == 0 || !PlainRows(cluster).is_slow()) return false;
  const Interval period = dense_period(cluster, depth);
  if (period.size() < kernels().vector_bytes) return false;

  Part whole = cluster[0];
  whole.loops.resize(depth);
  whole.conversion = nullptr;
  whole.dst = period.lo;
  whole.dst_cell_bytes = whole.src_cell_bytes = period.size();
  std::int64_t bytes = period.size();
  for (std::size_t i = depth - 1; i-- > 0; bytes *= whole.loops[i].count) {
    whole.loops[i].src_step = bytes;
  }
  whole.from = kScratch;
  whole.src = block.take_scratch(bytes);
  for (Part& part : cluster) {
    part.to = kScratch;
    part.dst += whole.src - period.lo;
    for (std::size_t i = 0; i < depth; ++i) part.loops[i].dst_step = whole.loops[i].src_step;
    part.loops[depth - 1].count = 1;
    map::tidy(part);
  }
  add_parts(block, cluster);
  add_copy(block, std::move(whole));
  return true;
}

}  // namespace

void add_parts(BlockBuilder& block, Parts parts) {
  while (!parts.empty()) {
    const BlockBuilder::ScratchScope scope(block);
    const Parts cluster = add_gathers(block, take_cluster(parts, 0));
    if (cluster.empty() || add_repeated(block, cluster) || add_converted_together(block, cluster))
      continue;
    // The parts that are still to be copied after their conversions move to the front.
    std::size_t copies = 0;
    for (Part& part : cluster) {
      if (part.needs_cell_kernels() && add_conversion(block, part)) continue;
      if (Part& copy = cluster[copies++]; &copy != &part) copy = std::move(part);
    }
    add_copies(block, cluster.first(copies));
  }
}

Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options) {
  const std::uint32_t first = next_index(schedule.moves);
  BlockBuilder block(schedule, options);
  for (Part& part : parts) part.siblings = 1;
  add_parts(block, parts);
  return {first, next_index(schedule.moves) - first};
}

}  // namespace restride::cpu

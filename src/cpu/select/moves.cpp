#include "cpu/select/moves.h"

#include <algorithm>
#include <utility>

#include "cpu/kernel_set.h"
#include "cpu/select/choose.h"
#include "cpu/select/clusters.h"
#include "cpu/select/rows.h"

// Each kernel does one thing. A part that needs several takes a detour through scratch memory for
// each, so the kernels number layouts plus casts, and not their product.

namespace restride::cpu {
namespace {

/// A conversion kernel's vectorised loop pays from here.
constexpr std::int64_t kMinConvertedRowCells = 64;

bool has_long_source_rows(const Part& part) {
  return dense_cells(part.loops, &map::Loop::src_step, part.src_cell_bytes) >=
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

/// The pixels of an image, on their way to floats, need no detour to be gathered.
bool add_widening_shuffle(BlockBuilder& block, Part& part) {
  if (!part.conversion->widens_to_float || has_long_source_rows(part) || block.streams(part) ||
      own_cells(part, 0) < kMinConvertedRowCells) {
    return false;
  }
  return add_shuffle(block, part, static_cast<double>(own_cells(part, 0)));
}

/// Adds the part's conversion. Returns whether that also writes it; if not, the part is left as a
/// plain copy out of scratch memory.
bool add_stages(BlockBuilder& block, Part& part) {
  block.note(part, kConvert);
  if (add_widening_shuffle(block, part)) return true;
  if (std::any_of(part.loops.begin(), part.loops.end(), is_repeat)) {
    Part once = block.detour(part, part.dst_cell_bytes, Repeats::kKept);
    once.conversion = std::exchange(part.conversion, nullptr);
    if (!add_stages(block, once)) add_copy(block, std::move(once));
    return false;
  }
  const std::vector<Stage>& stages = std::exchange(part.conversion, nullptr)->stages;
  const auto add_stage = [&](const Stage& stage, const Part& leg) {
    const Run run = run_of(leg);
    block.add_rows(leg, run.outer_loops, stage.row(run.cells), stage.kernel, &stage.parameters);
  };
  if (!has_long_source_rows(part)) add_copy(block, block.detour(part, part.src_cell_bytes));
  for (const Stage& stage : stages) {
    map::tidy(part);
    if (&stage == &stages.back() &&
        run_of(part).cells >= std::min(kMinConvertedRowCells, own_cells(part, 0)) &&
        !block.streams(part)) {
      add_stage(stage, part);
      return true;
    }
    add_stage(stage, block.detour(part, stage.dst_bytes));
  }
  return false;
}

/// Assembles a cluster of short rows with one conversion before it converts, and not after.
bool add_converted_together(BlockBuilder& block, Parts cluster) {
  const Part& first = cluster[0];
  const auto converts_alike = [&](const Part& part) { return part.conversion == first.conversion; };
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
  if (!add_stages(block, whole)) add_copy(block, std::move(whole));
  return true;
}

void add_parts(BlockBuilder& block, Parts parts);

/// Assembles a period once, if the whole cluster writes it several times.
bool add_repeated(BlockBuilder& block, Parts cluster) {
  const std::size_t depth = depth_past_repeat(cluster);
  if (cluster.size() < 2 || depth == 0 || !Work(cluster).is_slow()) return false;
  const Interval period = dense_period(cluster, depth);
  if (period.size() < kernels().vector_bytes) return false;

  Part whole = cluster[0];
  whole.loops.resize(depth);
  whole.conversion = nullptr;
  whole.dst = period.lo;
  whole.dst_cell_bytes = whole.src_cell_bytes = period.size();
  std::int64_t bytes = period.size();
  for (std::size_t i = depth - 1; i-- > 0; bytes *= whole.loops[i].count)
    whole.loops[i].src_step = bytes;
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

void add_parts(BlockBuilder& block, Parts parts) {
  while (!parts.empty()) {
    const BlockBuilder::ScratchScope scope(block);
    const Parts cluster = take_cluster(parts, 0);
    if (add_repeated(block, cluster) || add_converted_together(block, cluster)) continue;
    std::size_t copies = 0;
    for (Part& part : cluster) {
      if (part.needs_stages() && add_stages(block, part)) continue;
      if (Part& copy = cluster[copies++]; &copy != &part) copy = std::move(part);
    }
    add_copies(block, cluster.first(copies));
  }
}

}  // namespace

Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options) {
  const std::uint32_t first = next_index(schedule.moves);
  BlockBuilder block(schedule, options);
  add_parts(block, parts);
  return {first, next_index(schedule.moves) - first};
}

}  // namespace restride::cpu

#include "cpu/select/clusters.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/choose.h"
#include "cpu/select/rows.h"

namespace restride::cpu {
namespace {

/// What it costs to gather and transpose one vector of a panel.
constexpr std::int64_t kPanelCyclesPerVector = 4;

/// Whether the parts are columns of one width, side by side, that make a matrix to transpose.
bool is_panel(Parts parts, std::size_t depth) {
  const std::int64_t width = own_footprint(parts[0], depth).size();
  const auto is_column = [&](const Part& part) {
    return part.dst == parts[0].dst + (&part - parts.data()) * width &&
           own_footprint(part, depth).size() == width &&
           own_cells(part, depth) * part.dst_cell_bytes == width;
  };
  return is_register_width(width) && parts[0].loops[depth - 1].count * width >= kLaneBytes &&
         std::all_of(parts.begin(), parts.end(), is_column);
}

/// Gathers each column into a row of scratch memory, and transposes those.
void add_panel(BlockBuilder& block, Parts columns) {
  const BlockBuilder::ScratchScope scope(block);
  std::vector<Part> gathers;
  for (Part& column : columns) {
    gathers.push_back(block.detour(column, column.dst_cell_bytes));
    gathers.back().conversion = std::exchange(column.conversion, nullptr);
    block.note(column, kTranspose);
  }
  for (Part& gather : gathers) add_copy(block, std::move(gather));
  Part& panel = columns[0];
  panel.loops.push_back(
      {std::ssize(columns), columns[1].dst - panel.dst, columns[1].src - panel.src});
  add_copy(block, std::move(panel));
}

bool add_period(BlockBuilder& block, Parts parts, std::size_t depth) {
  const Work work(parts);
  if (!work.is_slow()) return false;
  double cycles = 0;
  for (const Part& part : parts) cycles += unshuffled_cycles(block, part);
  const std::int64_t row_bytes = std::ssize(parts) * own_footprint(parts[0], depth).size();
  const std::int64_t panel_vectors =
      work.bytes / row_bytes * round_up(row_bytes, kLaneBytes) / kernels().vector_bytes;
  const auto panel_cycles = static_cast<double>(kPanelCyclesPerVector * panel_vectors);
  if (panel_cycles >= cycles || !is_panel(parts, depth) || !block.has_room(work.bytes)) {
    return add_shuffle(block, parts, depth, cycles);
  }
  if (!add_shuffle(block, parts, depth, panel_cycles)) add_panel(block, parts);
  return true;
}

/// Looks for narrow periods, which one kernel writes for all their parts. Adds the whole cluster
/// if it finds any, and else nothing.
bool add_interleaved(BlockBuilder& block, Parts cluster, std::size_t depth) {
  if (cluster.size() < 2 || !Work(cluster).is_slow()) return false;
  std::vector<Part> rest;
  bool found = false;
  for (std::vector<Part>& set : share_next_loop(cluster, depth)) {
    if (set.size() > 1 && add_period(block, set, depth + 1)) {
      found = true;
      continue;
    }
    for (Parts left = set; !left.empty();) {
      const Parts inner = take_cluster(left, depth + 1);
      if (add_interleaved(block, inner, depth + 1)) {
        found = true;
      } else {
        rest.insert(rest.end(), inner.begin(), inner.end());
      }
    }
  }
  if (!found) return false;
  for (Part& part : rest) add_copy(block, std::move(part));
  return true;
}

}  // namespace

void add_copies(BlockBuilder& block, Parts parts) {
  while (!parts.empty()) {
    const Parts cluster = take_cluster(parts, 0);
    if (add_interleaved(block, cluster, 0)) continue;
    // The largest goes first, and the others find their lines in the cache.
    std::iter_swap(cluster.begin(), &largest(cluster, 0));
    for (Part& part : cluster) add_copy(block, std::move(part));
  }
}

}  // namespace restride::cpu

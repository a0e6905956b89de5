#include "cpu/select/copies.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "cpu/select/choose.h"
#include "cpu/select/clusters.h"

namespace restride::cpu {
namespace {

/// Adds the moves of a part, by whichever method it is called with.
struct PartAdder {
  void operator()(const PlainRows& /*rows*/) const { add_rows(block, part); }
  void operator()(const ThroughScratch& method) const {
    add_through_scratch(block, std::move(part), method.repeats);
  }
  void operator()(const Transpose& method) const { add_transpose(block, std::move(part), method); }
  void operator()(const StreamedTranspose& method) const {
    add_streamed_transpose(block, std::move(part), method);
  }
  void operator()(const Unzip& method) const { add_unzip(block, std::move(part), method); }
  void operator()(const Matrix& method) const { add_matrix(block, std::move(part), method); }
  void operator()(Shuffle& shuffle) const { block.add_shuffle({&part, 1}, std::move(shuffle)); }

  BlockBuilder& block;
  Part& part;
};

/// Adds parts that share `depth` loops, if some method writes them together. Returns whether it
/// did.
bool add_together(BlockBuilder& block, Parts parts, std::size_t depth) {
  PeriodMethod method = choose_for_period(block, parts, depth);
  if (Shuffle* shuffle = std::get_if<Shuffle>(&method))
    block.add_shuffle(parts, std::move(*shuffle));
  if (std::holds_alternative<Panel>(method)) add_panel(block, parts);
  return !std::holds_alternative<Separately>(method);
}

/// Looks in a cluster for short periods that are best written together. If there are any, it adds
/// the whole cluster and returns true. Otherwise it adds nothing.
bool add_interleaved(BlockBuilder& block, Parts cluster, std::size_t depth) {
  if (cluster.size() < 2 || !PlainRows(cluster).is_slow()) return false;
  std::vector<Part> rest;
  bool found = false;
  for (std::vector<Part>& set : share_next_loop(cluster, depth)) {
    if (set.size() > 1 && add_together(block, set, depth + 1)) {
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

/// If it pays, fills all of a cluster with its constant, adds its other parts, and returns true.
bool add_over_background(BlockBuilder& block, Parts cluster) {
  std::optional<Background> background = choose_background(block, cluster);
  if (!background) return false;
  add_copy(block, std::move(background->fill));
  const auto rest =
      std::stable_partition(cluster.begin(), cluster.end(), std::mem_fn(&Part::is_constant));
  for (const Part& part : Parts(cluster.begin(), rest)) block.note(part, kFill);
  add_copies(block, {rest, cluster.end()});
  return true;
}

}  // namespace

void add_copy(BlockBuilder& block, Part part) {
  merge_rows_into_cells(part);
  const BlockBuilder::ScratchScope scope(block);
  PartMethod method = choose_for_part(block, part);
  std::visit(PartAdder{block, part}, method);
}

bool add_casting_copy(BlockBuilder& block, Part& part) {
  std::optional<PartMethod> method = choose_for_cast(block, part);
  const BlockBuilder::ScratchScope scope(block);
  if (method) std::visit(PartAdder{block, part}, *method);
  return method.has_value();
}

void add_copies(BlockBuilder& block, Parts parts) {
  while (!parts.empty()) {
    const Parts cluster = take_cluster(parts, 0);
    if (add_over_background(block, cluster) || add_interleaved(block, cluster, 0)) continue;
    // The largest part goes first, so that the others find their lines in the cache.
    std::iter_swap(cluster.begin(), &largest(cluster, 0));
    for (Part& part : cluster) add_copy(block, std::move(part));
  }
}

void add_through_scratch(BlockBuilder& block, Part part, Repeats repeats) {
  Part first_half = block.split_at_scratch(part, part.dst_cell_bytes, repeats);
  first_half.conversion = std::exchange(part.conversion, nullptr);
  add_copy(block, std::move(first_half));
  add_copy(block, std::move(part));
}

}  // namespace restride::cpu

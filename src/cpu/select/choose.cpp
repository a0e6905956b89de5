#include "cpu/select/choose.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/kernel_set.h"
#include "cpu/select/period.h"
#include "cpu/select/shuffles.h"
#include "cpu/select/zips.h"

namespace restride::cpu {
namespace {

/// The cheapest of the candidates that it has seen. Of two equal ones, the later wins.
template <class Method>
struct Cheapest {
  template <class Candidate>
  void consider(const std::optional<Candidate>& candidate) {
    if (!candidate || candidate->cycles > cycles) return;
    cycles = candidate->cycles;
    method = *candidate;
  }

  Method method;
  double cycles;
};

/// Whether the part's short rows make up long ones that it then writes again and again.
bool builds_repeated_rows(const Part& part) {
  std::int64_t bytes = part.dst_cell_bytes;
  std::size_t outer = part.loops.size();
  for (; outer > 0; bytes *= part.loops[--outer].count) {
    if (is_repeat(part.loops[outer - 1]) || part.loops[outer - 1].dst_step != bytes) break;
  }
  return outer < part.loops.size() && bytes >= kernels().vector_bytes &&
         std::any_of(part.loops.begin(), part.loops.begin() + outer, is_repeat);
}

/// A shuffle's table takes long to make, so shuffles are considered last, against the best of the
/// rest. Returns a shuffle or a zip for the period, if one takes less than `cycles_to_beat`.
std::optional<Shuffle> shuffle_for_period(const BlockBuilder& block, Parts parts, std::size_t depth,
                                          double cycles_to_beat) {
  if (kernels().shuffle == nullptr) return std::nullopt;
  const Period period(parts, depth, block.options().constants);
  if (period.bytes().empty()) return std::nullopt;
  const ShuffleOutline shuffle = propose_shuffle(period);
  const std::optional<ZipOutline> zip = propose_zip(period);
  if (zip && zip->cycles < std::min(shuffle.cycles, cycles_to_beat)) return build_zip(period, *zip);
  if (shuffle.cycles < cycles_to_beat) return build_shuffle(period, shuffle);
  return std::nullopt;
}

/// Any of a single part's loops may be the one that steps from period to period. The longest period
/// that beats the cycles is taken.
std::optional<Shuffle> shuffle_for_part(const BlockBuilder& block, Part& part,
                                        double cycles_to_beat) {
  for (std::size_t depth = 1; depth <= part.loops.size(); ++depth) {
    if (auto shuffle = shuffle_for_period(block, {&part, 1}, depth, cycles_to_beat)) return shuffle;
  }
  return std::nullopt;
}

struct Unshuffled : Cheapest<PartMethod> {
  /// Whether the part reads across its source, so that neighbours come from different cache lines.
  bool is_scattered = false;
};

/// The best method for a part, apart from shuffles.
Unshuffled best_unshuffled(const BlockBuilder& block, const Part& part, const PlainRows& rows) {
  Unshuffled best = {{rows, rows.cycles}};
  // The transposing kernels have no masks, so a masked part needs room in scratch memory too.
  if (!rows.is_slow() || (part.conversion != nullptr && !block.has_room(rows.bytes))) return best;
  const std::optional<Matrix> matrix = propose_matrix(part);
  if (matrix && block.has_room(matrix->scratch_bytes)) {
    best.consider(matrix);
    best.is_scattered = std::abs(part.loops.back().src_step) >= kCacheLineBytes;
  }
  best.consider(propose_unzip(part));
  best.consider(propose_transpose(part));
  return best;
}

}  // namespace

PartMethod choose_for_part(const BlockBuilder& block, Part& part) {
  const PlainRows rows({&part, 1});
  if (block.has_room(rows.bytes)) {
    if (rows.is_slow() && builds_repeated_rows(part)) return ThroughScratch{Repeats::kKept};
    // Only long rows can be streamed.
    if (block.streams(part) && part.dst_cell_bytes < kMinStreamedRowBytes) {
      return ThroughScratch{Repeats::kExpanded};
    }
  }
  if (!rows.is_slow()) return rows;
  Unshuffled best = best_unshuffled(block, part, rows);
  const double to_beat = best.is_scattered ? best.cycles / kScatteredShuffleFactor : best.cycles;
  if (auto shuffle = shuffle_for_part(block, part, to_beat)) return std::move(*shuffle);
  return std::move(best.method);
}

PeriodMethod choose_for_period(const BlockBuilder& block, Parts parts, std::size_t depth) {
  const PlainRows rows(parts);
  if (!rows.is_slow()) return Separately{};
  Cheapest<PeriodMethod> best = {Separately{}, 0};
  for (Part part : parts) {
    merge_rows_into_cells(part);
    best.cycles += best_unshuffled(block, part, PlainRows({&part, 1})).cycles;
  }
  const std::optional<Panel> panel = propose_panel(parts, depth);
  if (panel && panel->cycles < best.cycles && block.has_room(rows.bytes)) best.consider(panel);
  if (auto shuffle = shuffle_for_period(block, parts, depth, best.cycles)) {
    return std::move(*shuffle);
  }
  return std::move(best.method);
}

std::optional<Shuffle> choose_converting_shuffle(const BlockBuilder& block, Part& part) {
  const std::int64_t cells = own_cells(part, 0);
  if (!part.conversion->widens_to_float || block.streams(part) || cells < kMinConvertedRowCells) {
    return std::nullopt;
  }
  // Collecting the cells would take about a cycle for each.
  return shuffle_for_part(block, part, static_cast<double>(cells));
}

}  // namespace restride::cpu

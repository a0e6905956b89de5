#include "cpu/select/choose.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/clusters.h"
#include "cpu/select/period.h"
#include "cpu/select/shuffles.h"
#include "cpu/select/weaves.h"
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

/// The kernels that are built from a Period. Their tables take long to make, so they are considered
/// last, against the best of the rest.
class PeriodKernels {
 public:
  PeriodKernels(const BlockBuilder& block, double cycles_to_beat)
      : options_(block.options()), cycles_(cycles_to_beat) {
    // A weave must take less time to plan than one run spends on these cells.
    const double spent = cycles_to_beat * static_cast<double>(options_.repetitions);
    const double bytes = (spent - kWeavePlanningCycles) / kWeavePlanningCyclesPerByte;
    max_woven_bytes_ =
        static_cast<std::int64_t>(std::clamp<double>(bytes, 0, kMaxWovenPeriodBytes));
  }

  /// Considers the parts' period under `depth` shared loops.
  void consider(Parts parts, std::size_t depth) {
    if (!kernels().has_lookup) return;
    const std::int64_t max_shuffled_bytes = ShuffleTable::kMaxVectors * kernels().vector_bytes;
    const Period period(parts, depth, options_.constants,
                        std::max(max_shuffled_bytes, max_woven_bytes_));
    if (period.size() == 0) return;
    const ShuffleOutline shuffle = propose_shuffle(period);
    const std::optional<ZipOutline> zip = propose_zip(period);
    std::optional<WeaveOutline> weave;
    if (period.size() <= max_woven_bytes_) weave = propose_weave(period);

    const double best =
        std::min({shuffle.cycles, zip ? zip->cycles : cycles_, weave ? weave->cycles : cycles_});
    if (best >= cycles_) return;
    cycles_ = best;
    if (shuffle.cycles == best) {
      best_ = build_shuffle(period, shuffle, options_.dst_ahead(parts[0]));
    } else if (zip && zip->cycles == best) {
      best_ = build_zip(period, *zip);
    } else if (weave) {
      best_ = build_weave(period, *weave);
    }
  }

  /// Any of a single part's loops may be the one that steps from period to period. The longest
  /// period that fits in registers is nearly always the best.
  void consider_each_depth(Part& part) {
    for (std::size_t depth = 1; depth <= part.loops.size(); ++depth) {
      consider({&part, 1}, depth);
      if (best_ && best_->family != kWeave) return;
    }
  }

  /// From now on, only tables that fit in registers are considered.
  void refuse_weaves() { max_woven_bytes_ = 0; }

  /// The cycles of the best kernel that was considered, or else the cycles to beat.
  double cycles() const { return cycles_; }

  /// The best that was considered, if it beats the cycles.
  std::optional<Shuffle> best() && { return std::move(best_); }

 private:
  const BlockOptions& options_;
  double cycles_;
  std::int64_t max_woven_bytes_;
  std::optional<Shuffle> best_;
};

/// A schedule that streams its squares is timed against the others, so this needs no estimate.
std::optional<StreamedTranspose> streamed_transpose(const BlockBuilder& block, const Part& part) {
  if (!block.options().streams_squares || part.to.is_scratch) return std::nullopt;
  return propose_streamed_transpose(part);
}

struct Unshuffled : Cheapest<PartMethod> {
  /// Whether the part reads across its source, so that neighbours come from different cache lines.
  bool is_scattered = false;
};

/// The best method for a part, apart from shuffles.
Unshuffled best_unshuffled(const BlockBuilder& block, const Part& part, const PlainRows& rows) {
  Unshuffled best = {{rows, rows.cycles}};
  if (!rows.is_slow()) return best;
  const std::optional<Matrix> matrix = propose_matrix(part);
  if (matrix && block.has_room(matrix->scratch_bytes)) {
    best.consider(matrix);
    best.is_scattered = std::abs(part.loops.back().src_step) >= kCacheLineBytes;
  }
  best.consider(propose_unzip(part));
  best.consider(propose_transpose(part));
  return best;
}

/// What some parts that share `depth` loops take without weaves, if they are written together at
/// this depth or any deeper one, or else one by one.
double cycles_without_weaves(const BlockBuilder& block, Parts parts, std::size_t depth) {
  double cycles = 0;
  for (Parts left = parts; !left.empty();) {
    const Parts cluster = take_cluster(left, depth);
    if (cluster.size() > 1) {
      for (std::vector<Part>& set : share_next_loop(cluster, depth)) {
        cycles += cycles_without_weaves(block, set, depth + 1);
      }
      continue;
    }
    Part part = cluster[0];
    merge_rows_into_cells(part);
    PeriodKernels alone(block, best_unshuffled(block, part, PlainRows(part)).cycles);
    alone.refuse_weaves();
    alone.consider_each_depth(part);
    cycles += kCallCycles + alone.cycles();
  }
  PeriodKernels together(block, cycles);
  together.refuse_weaves();
  if (depth > 0) together.consider(parts, depth);
  return together.cycles();
}

}  // namespace

PartMethod choose_for_part(const BlockBuilder& block, Part& part) {
  if (auto transpose = streamed_transpose(block, part)) return *transpose;
  const PlainRows rows(part);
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
  PeriodKernels period_kernels(block, to_beat);
  period_kernels.consider_each_depth(part);
  if (auto shuffle = std::move(period_kernels).best()) return std::move(*shuffle);
  return std::move(best.method);
}

PeriodMethod choose_for_period(const BlockBuilder& block, Parts parts, std::size_t depth) {
  const PlainRows rows(parts);
  if (!rows.is_slow()) return Separately{};
  Cheapest<PeriodMethod> best = {Separately{}, 0};
  for (Part part : parts) {
    merge_rows_into_cells(part);
    best.cycles += best_unshuffled(block, part, PlainRows(part)).cycles;
  }
  const std::optional<Panel> panel = propose_panel(parts, depth);
  if (panel && panel->cycles < best.cycles && block.has_room(rows.bytes)) best.consider(panel);
  PeriodKernels period_kernels(block, best.cycles);
  period_kernels.consider(parts, depth);
  const double cycles = period_kernels.cycles();
  std::optional<Shuffle> shuffle = std::move(period_kernels).best();
  // A weave takes long periods, inside which there may be short ones that a shuffle writes faster.
  if (shuffle &&
      (shuffle->family != kWeave || cycles < cycles_without_weaves(block, parts, depth))) {
    return std::move(*shuffle);
  }
  return std::move(best.method);
}

std::optional<Background> choose_background(const BlockBuilder& block, Parts cluster) {
  // Streamed rows must be written only once.
  if (cluster.size() < 3 || (block.options().streams && !block.options().is_staged)) {
    return std::nullopt;
  }
  std::optional<Background> background = propose_background(cluster);
  if (!background || background->cycles >= background->replaced_cycles) return std::nullopt;
  // A shuffle may write the constants along with the rest, in no extra time.
  const PlainRows rows(cluster);
  const double as_rows = kCallCycles * static_cast<double>(cluster.size()) + rows.cycles;
  const double with_fill = as_rows - background->replaced_cycles + background->cycles;
  if (rows.is_slow() && cycles_without_weaves(block, cluster, 0) < with_fill) return std::nullopt;
  return background;
}

std::optional<PartMethod> choose_for_cast(const BlockBuilder& block, Part& part) {
  if (part.finish() == Finish::kNone) return std::nullopt;
  if (auto transpose = streamed_transpose(block, part)) return *transpose;
  if (block.streams(part) || std::any_of(part.loops.begin(), part.loops.end(), is_repeat)) {
    return std::nullopt;
  }
  // The other way is to collect the cells in scratch memory, and then cast them.
  Part collect = part;
  collect.conversion = nullptr;
  collect.dst_cell_bytes = part.src_cell_bytes;
  for (map::Loop& loop : collect.loops) {
    loop.dst_step = loop.dst_step / part.dst_cell_bytes * part.src_cell_bytes;
  }
  merge_rows_into_cells(collect);
  const PlainRows rows(collect);
  if (!rows.is_slow()) return std::nullopt;
  const double cast_cycles =
      kScratchCyclesPerVector *
      static_cast<double>(own_cells(part, 0) * (part.src_cell_bytes + part.dst_cell_bytes)) /
      kernels().vector_bytes;
  Cheapest<std::optional<PartMethod>> best = {
      std::nullopt, best_unshuffled(block, collect, rows).cycles + cast_cycles};
  best.consider(propose_unzip(part));
  best.consider(propose_transpose(part));
  if (best.method) return std::move(best.method);
  PeriodKernels period_kernels(block, std::min(best.cycles, kCollectedCastFactor * cast_cycles));
  period_kernels.consider_each_depth(part);
  return std::move(period_kernels).best();
}

}  // namespace restride::cpu

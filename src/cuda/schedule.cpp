#include "cuda/schedule.h"

#include <algorithm>
#include <deque>

#include "core/fail.h"
#include "cuda/encode.h"

namespace restride::cuda {
namespace {

/// Fewer pieces do as well in a range.
constexpr std::size_t kMinPanelSources = 8;

/// An address and a border for each, with room left for the loops.
constexpr std::size_t kMaxPanelSources = 2400;

/// Every block of a range ranks all its pieces, a warp's worth at a time.
constexpr std::size_t kMaxRangeSources = 2 * kLanes;

/// More pieces share a RangeJob even if they need no scratch, as it takes far fewer arguments.
constexpr std::size_t kMaxDirectPieces = 16;

/// A piece in more parts than this spans terabytes.
constexpr std::size_t kMaxParts = 4096;

/// Neighbouring pieces of a target whose footprints meet.
struct Cluster {
  Interval range;
  std::vector<const plan::Piece*> pieces;
};

/// Transfers that each reach no further than a RangeJob allows.
class Parts {
 public:
  explicit Parts(Limits limits) : limits_(limits) {}

  /// Adds the transfer, in halves if it reaches too far. False if that takes too many.
  bool add(const Transfer& transfer) { return add(transfer, list.size() + kMaxParts); }

  std::vector<const Transfer*> list;

 private:
  bool add(const Transfer& transfer, std::size_t max_size) {
    if (transfer.reach() <= limits_.reach_bytes) {
      list.push_back(&storage_.emplace_back(transfer));
      return list.size() <= max_size;
    }
    const std::array<Transfer, 2> halves = transfer.halves();
    return add(halves[0], max_size) && add(halves[1], max_size);
  }

  Limits limits_;
  std::deque<Transfer> storage_;
};

class Scheduler {
 public:
  Scheduler(std::string_view op, const plan::Program& program, const plan::Target& target,
            Limits limits, Schedule& schedule, Interval& last_reads)
      : op_(op),
        program_(program),
        target_(target),
        limits_(limits),
        schedule_(schedule),
        last_reads_(last_reads) {}

  void add_target() {
    if (target_.footprint.empty()) return;
    if (target_.sums()) return add_sum();

    // Outside the panels, pieces whose footprints meet make up a cluster.
    Cluster cluster;
    const std::vector<plan::Piece>& pieces = target_.pieces;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (pieces.size() - i >= kMinPanelSources) {
        const Panel panel =
            panel_of(program_, target_, {&pieces[i], pieces.size() - i}, kMaxPanelSources);
        if (panel.sources() >= kMinPanelSources) {
          add_panel(panel);
          i += panel.sources() - 1;
          continue;
        }
      }
      const Interval footprint = map::dst_footprint(pieces[i], target_.dtype.size());
      if (!footprint.meets(cluster.range)) add_cluster(std::exchange(cluster, {}));
      cluster.range = cluster.range.hull(footprint);
      cluster.pieces.push_back(&pieces[i]);
    }
    add_cluster(cluster);
  }

 private:
  Transfer transfer_of(const plan::Piece* piece) const { return {program_, target_, *piece}; }

  void add_cluster(const Cluster& cluster) {
    if (add_together(cluster)) return;
    for (const plan::Piece* piece : cluster.pieces) add_panel({transfer_of(piece)});
  }

  /// False if the pieces are better off in a job each.
  bool add_together(const Cluster& cluster) {
    if (cluster.pieces.empty() || cluster.pieces.size() > kMaxRangeSources || !target_.nests ||
        target_.dtype == DType::kFloat4Packed) {
      return false;
    }
    const bool alone = cluster.pieces.size() == 1;
    std::vector<Transfer> transfers;
    bool assembles = cluster.pieces.size() > kMaxDirectPieces;
    std::int64_t bytes = 0;
    for (const plan::Piece* piece : cluster.pieces) {
      const Transfer& transfer = transfers.emplace_back(transfer_of(piece));
      if (transfer.transposes() && (alone || wastes_sectors(transfer))) return false;
      assembles |= transfer.is_ragged() || transfer.has_short_narrow_runs();
      bytes += transfer.dst_bytes();
    }

    JobWriter writer(program_, target_);
    std::optional<JobView> job;
    if (!assembles) {
      if (!alone) job = write_direct(writer, transfers, limits_);
    } else if (bytes == cluster.range.size()) {  // A flush would overwrite any gaps.
      Parts parts(limits_);
      const auto add = [&](const Transfer& transfer) { return parts.add(transfer); };
      if (!std::all_of(transfers.begin(), transfers.end(), add)) return false;
      job = write_range(writer, parts.list, cluster.range, range_block_bytes(transfers));
    }
    if (!job || !writer.fits()) return false;
    store(*job, schedule_.passes.back().main, *cluster.pieces[0]);
    for (const plan::Piece* piece : cluster.pieces) name(piece, assembles ? "assemble" : "direct");
    return true;
  }

  /// Whether a transpose is too large and too scattered to be read in the destination's order.
  bool wastes_sectors(const Transfer& transfer) const {
    const PerLoop<map::Loop>& loops = transfer.loops;
    return transfer.dst_bytes() >= limits_.block_bytes / 4 &&
           std::abs(loops[1].src_step) > 4 * loops[0].count * loops[0].src_step;
  }

  /// Whole rows where they are short, so that each block begins where its sources are aligned.
  std::int64_t range_block_bytes(const std::vector<Transfer>& transfers) const {
    const auto smaller = [](const Transfer& a, const Transfer& b) {
      return a.dst_bytes() < b.dst_bytes();
    };
    const Transfer& largest = *std::max_element(transfers.begin(), transfers.end(), smaller);
    if (largest.loops.size() == 1) return limits_.block_bytes;
    const std::size_t gap = largest.first_gap();
    const std::int64_t row_bytes = largest.loops[gap < largest.loops.size() ? gap : 1].dst_step;
    for (const std::int64_t rows : {32, 16, 4, 1}) {
      if (row_bytes <= limits_.block_bytes / 8 / rows) {
        return limits_.block_bytes - limits_.block_bytes % (rows * row_bytes);
      }
    }
    return limits_.block_bytes;
  }

  /// A lone piece is a panel of one source.
  void add_panel(Panel panel) {
    const Box box(panel, limits_);
    PassJobs& pass = schedule_.passes.back();
    const auto add_to = [&](Wave& wave) {
      JobWriter writer(program_, target_);
      const JobView job = write_panel(writer, panel, box, limits_);
      if (!writer.fits()) {
        fail(ErrorKind::kValue, op_, "a constant cell has ", target_.dtype.size(),
             " bytes, but on CUDA it must fit in the ", kMaxJobBytes, " bytes of a launch");
      }
      store(job, wave, *panel.whole.piece);
    };
    add_to(pass.main);
    const bool nibbles = panel.whole.operation.takes_nibbles();
    if (nibbles) {
      panel.whole.operation.code = Operation::kHighNibbles;
      add_to(pass.high_nibbles);
    }
    for (const plan::Piece& piece : Span(panel.whole.piece, panel.sources())) {
      name(&piece, nibbles               ? "nibbles"
                   : panel.sources() > 1 ? "panel"
                   : box.uses_scratch()  ? "tile"
                                         : "direct");
    }
  }

  void add_sum() {
    Parts parts(limits_);
    bool cut = true;
    for (const plan::Piece& piece : target_.pieces) {
      cut = cut && parts.add(transfer_of(&piece));
      name(&piece, "assemble");
    }
    for (const plan::Addend& addend : target_.addends) {
      cut = cut && parts.add({target_, addend});
      name(&addend, "sum");
    }
    if (!cut) {
      fail(ErrorKind::kValue, op_, "a term of a gradient of ", target_.cells,
           " cells spans terabytes, which is more than CUDA can sum");
    }
    add_sum(parts.list, {0, target_.cells * target_.sum_dtype.size()});
  }

  /// Those of the transfers that may land on a range of the totals, at any run-time start.
  std::vector<const Transfer*> landing_on(Span<const Transfer*> transfers, Interval range) const {
    std::vector<const Transfer*> landing;
    for (const Transfer* transfer : transfers) {
      const Interval shifts = program_.at_any_start(
          {0, 0}, transfer->addend ? transfer->addend->dst_shift_list : plan::Piece::kNoShifts);
      const Interval totals = {total_step(target_, shifts.lo),
                               total_step(target_, shifts.hi) + transfer->dst_reach()};
      if (totals.shifted(transfer->dst).meets(range)) landing.push_back(transfer);
    }
    return landing;
  }

  /// A total is rounded once, so one job must hold all that lands on it.
  void add_sum(Span<const Transfer*> transfers, Interval range) {
    if (add_whole_sum(transfers, range)) return;
    const std::int64_t total_bytes = target_.sum_dtype.size();
    const std::int64_t middle = range.lo + range.size() / total_bytes / 2 * total_bytes;
    if (middle == range.lo) {
      fail(ErrorKind::kValue, op_, "a cell of the gradient lies in the reach of ", transfers.size(),
           " different terms, but on CUDA they must fit in the ", kMaxJobBytes,
           " bytes of a launch");
    }
    for (const Interval half : {Interval{range.lo, middle}, Interval{middle, range.hi}}) {
      add_sum(landing_on(transfers, half), half);
    }
  }

  /// Not inlined, to keep the writer out of the frames of the recursion.
  [[gnu::noinline]] bool add_whole_sum(Span<const Transfer*> transfers, Interval range) {
    // A thread adds a cell's repeats one after another. With many of them, give it only one cell.
    double term_bytes = 0;
    for (const Transfer* transfer : transfers) {
      if (transfer->addend == nullptr) continue;
      term_bytes += static_cast<double>(transfer->dst_bytes()) *
                    static_cast<double>(map::cell_count({0, 0, transfer->addend->repeats}));
    }
    const bool deep = term_bytes >= static_cast<double>(kRepeatsInFlight * range.size());
    const std::int64_t block_bytes =
        deep ? std::min(limits_.block_bytes, kThreads * target_.sum_dtype.size())
             : limits_.block_bytes;

    JobWriter writer(program_, target_);
    const JobView job = write_range(writer, transfers, range, block_bytes);
    if (!writer.fits()) return false;
    store(job, schedule_.passes.back().main, *transfers[0]->piece);
    return true;
  }

  void store(const JobView& job, Wave& wave, const plan::Piece& first) {
    if (job.blocks > kMaxBlocks) {
      fail(ErrorKind::kValue, op_, "a result of ", target_.cells, " cells needs ", job.blocks,
           " blocks, but CUDA allows ", kMaxBlocks);
    }
    // As when a split takes neighbouring columns.
    const Interval reads = map::src_footprint(first, first.source_dtype.size());
    const bool joins = !wave.empty() && wave.back().blocks == job.blocks &&
                       job.bindings.size() == 2 && wave.back().bindings.size() == 2 &&
                       wave.back().bindings[1].buffer == first.source && reads.meets(last_reads_);
    last_reads_ = reads;
    wave.push_back({{job.words.begin(), job.words.end()},
                    {job.bindings.begin(), job.bindings.end()},
                    job.blocks,
                    job.needs,
                    joins});
  }

  void name(const plan::Piece* piece, std::string_view name) {
    schedule_.names.emplace_back(piece, name);
  }

  std::string_view op_;
  const plan::Program& program_;
  const plan::Target& target_;
  Limits limits_;
  Schedule& schedule_;
  /// What the first piece of the last job reads.
  Interval& last_reads_;
};

}  // namespace

Schedule schedule(std::string_view op, const plan::Program& program, Limits limits) {
  Schedule schedule;
  Interval last_reads;
  for (const plan::Pass& pass : program.passes) {
    schedule.passes.emplace_back();
    for (const plan::Target& target : pass.targets) {
      Scheduler(op, program, target, limits, schedule, last_reads).add_target();
    }
  }
  return schedule;
}

}  // namespace restride::cuda

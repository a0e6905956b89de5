#include "cuda/schedule.h"

#include <algorithm>

#include "core/fail.h"

namespace restride::cuda {
namespace {

/// Fewer pieces do as well in a range.
constexpr std::size_t kMinPanelSources = 8;

/// An address and a border for each, with room left for the loops.
constexpr std::size_t kMaxPanelSources = 2400;

/// Every block of a range ranks all its pieces, a warp's worth at a time.
constexpr std::size_t kMaxRangeSources = 2 * kLanes;

/// The pieces and addends that may land in one range of a target.
struct Cluster {
  Interval range;
  std::vector<const plan::Piece*> pieces;
  std::vector<const plan::Addend*> addends;
};

class Scheduler {
 public:
  Scheduler(std::string_view op, const plan::Program& program, const plan::Target& target,
            std::int64_t block_bytes, Schedule& schedule, Interval& last_reads)
      : op_(op),
        program_(program),
        target_(target),
        block_bytes_(block_bytes),
        schedule_(schedule),
        last_reads_(last_reads) {}

  void add_target() {
    if (target_.footprint.empty()) return;
    if (target_.sums()) {
      Cluster all = {{0, target_.cells * target_.sum_dtype.size()}, {}, {}};
      for (const plan::Piece& piece : target_.pieces) all.pieces.push_back(&piece);
      for (const plan::Addend& addend : target_.addends) all.addends.push_back(&addend);
      return add_sum(all);
    }

    // Outside the panels, pieces whose footprints meet make up a cluster.
    Cluster cluster;
    const std::vector<plan::Piece>& pieces = target_.pieces;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if (pieces.size() - i >= kMinPanelSources) {
        const Panel panel =
            panel_of(program_, target_, {&pieces[i], pieces.size() - i}, kMaxPanelSources);
        if (panel.sources() >= kMinPanelSources) {
          add_box(panel);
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
    if (add_range(cluster)) return;
    for (const plan::Piece* piece : cluster.pieces) add_box({transfer_of(piece)});
  }

  /// False if the pieces are better off in boxes.
  bool add_range(const Cluster& cluster) {
    if (cluster.pieces.empty() || cluster.pieces.size() > kMaxRangeSources || !target_.nests ||
        target_.dtype == DType::kFloat4Packed) {
      return false;
    }
    const bool alone = cluster.pieces.size() == 1;
    bool staged = false;
    std::int64_t bytes = 0;
    for (const plan::Piece* piece : cluster.pieces) {
      const Transfer transfer = transfer_of(piece);
      if (transfer.transposes() && (alone || wastes_sectors(transfer))) return false;
      staged |=
          transfer.is_ragged() || (transfer.operation.takes_words() && transfer.item_bytes() < 4);
      bytes += transfer.dst_bytes();
    }
    // A flush would overwrite the gaps.
    if (bytes != cluster.range.size() || (alone && !staged)) return false;

    JobWriter writer(program_, target_, cluster.range, range_block_bytes(cluster), staged,
                     cluster.pieces.size());
    for (const plan::Piece* piece : cluster.pieces) writer.add(transfer_of(piece));
    if (!writer.fits()) return false;
    store(writer, schedule_.passes.back().main, *cluster.pieces[0]);
    for (const plan::Piece* piece : cluster.pieces) name(piece, staged ? "assemble" : "direct");
    return true;
  }

  /// Whether a transpose is too large and too scattered to be read in the destination's order.
  bool wastes_sectors(const Transfer& transfer) const {
    const PerLoop<map::Loop>& loops = transfer.loops;
    return transfer.dst_bytes() >= block_bytes_ / 4 &&
           std::abs(loops[1].src_step) > 4 * loops[0].count * loops[0].src_step;
  }

  /// Whole rows where they are short, so that each block begins where its sources are aligned.
  std::int64_t range_block_bytes(const Cluster& cluster) const {
    const auto smaller = [](const plan::Piece* a, const plan::Piece* b) {
      return map::cell_count(*a) < map::cell_count(*b);
    };
    const Transfer largest =
        transfer_of(*std::max_element(cluster.pieces.begin(), cluster.pieces.end(), smaller));
    if (largest.loops.size() == 1) return block_bytes_;
    const std::size_t gap = largest.first_gap();
    const std::int64_t row_bytes = largest.loops[gap < largest.loops.size() ? gap : 1].dst_step;
    for (const std::int64_t rows : {32, 16, 4, 1}) {
      if (row_bytes <= block_bytes_ / 8 / rows) {
        return block_bytes_ - block_bytes_ % (rows * row_bytes);
      }
    }
    return block_bytes_;
  }

  void add_box(Panel panel) {
    const Box box(panel, block_bytes_);
    PassJobs& pass = schedule_.passes.back();
    const auto add_to = [&](Wave& wave) {
      JobWriter writer(program_, target_, panel, box);
      if (!writer.fits()) {
        fail(ErrorKind::kValue, op_, "a constant cell has ", target_.dtype.size(),
             " bytes, but on CUDA it must fit in the ", kMaxJobBytes, " bytes of a launch");
      }
      store(writer, wave, *panel.whole.piece);
    };
    add_to(pass.main);
    const bool nibbles = panel.whole.operation.takes_nibbles();
    if (nibbles) {
      panel.whole.operation.code = Operation::kHighNibbles;
      add_to(pass.high_nibbles);
    }
    for (const plan::Piece& piece : Span(panel.whole.piece, panel.sources())) {
      name(&piece, nibbles                    ? "nibbles"
                   : panel.sources() > 1      ? "panel"
                   : !box.stage_steps.empty() ? "tile"
                                              : "direct");
    }
  }

  /// The totals that a piece, or an addend at any run-time start, may land on.
  Interval reach(const plan::Piece& piece, std::int32_t shift_list = plan::Piece::kNoShifts) const {
    const Interval bytes =
        program_.at_any_start(map::dst_footprint(piece, target_.dtype.size()), shift_list);
    return {total_offset(target_, bytes.lo), total_offset(target_, bytes.hi)};
  }

  Cluster part_of(const Cluster& cluster, Interval range) const {
    Cluster part = {range, {}, {}};
    for (const plan::Piece* piece : cluster.pieces) {
      if (reach(*piece).meets(range)) part.pieces.push_back(piece);
    }
    for (const plan::Addend* addend : cluster.addends) {
      if (reach(*addend, addend->dst_shift_list).meets(range)) part.addends.push_back(addend);
    }
    return part;
  }

  /// A total is rounded once, so one job must hold all that lands on it.
  void add_sum(const Cluster& cluster) {
    if (add_whole_sum(cluster)) return;
    const std::int64_t total_bytes = target_.sum_dtype.size();
    const std::int64_t half = cluster.range.size() / total_bytes / 2 * total_bytes;
    if (half == 0) {
      fail(ErrorKind::kValue, op_, "a cell of the gradient lies in the reach of ",
           cluster.addends.size(), " different terms, but on CUDA they must fit in the ",
           kMaxJobBytes, " bytes of a launch");
    }
    add_sum(part_of(cluster, {cluster.range.lo, cluster.range.lo + half}));
    add_sum(part_of(cluster, {cluster.range.lo + half, cluster.range.hi}));
  }

  /// Not inlined, to keep the writer out of the frames of the recursion.
  [[gnu::noinline]] bool add_whole_sum(const Cluster& cluster) {
    // A thread adds a cell's repeats one after another. With many of them, give it only one cell.
    double terms = 0;
    for (const plan::Addend* addend : cluster.addends) {
      auto count = static_cast<double>(map::cell_count(*addend));
      for (const map::Loop& loop : addend->repeats) count *= static_cast<double>(loop.count);
      terms += count;
    }
    const bool deep = terms >= static_cast<double>(kRepeatsInFlight * target_.cells);
    const std::int64_t block_bytes =
        deep ? std::min(block_bytes_, kThreads * target_.sum_dtype.size()) : block_bytes_;

    JobWriter writer(program_, target_, cluster.range, block_bytes, true,
                     cluster.pieces.size() + cluster.addends.size());
    for (const plan::Piece* piece : cluster.pieces) writer.add(transfer_of(piece));
    for (const plan::Addend* addend : cluster.addends) writer.add({target_, *addend});
    if (!writer.fits()) return false;
    store(writer, schedule_.passes.back().main, *cluster.pieces[0]);
    for (const plan::Piece* piece : cluster.pieces) name(piece, "assemble");
    for (const plan::Addend* addend : cluster.addends) name(addend, "sum");
    return true;
  }

  void store(JobWriter& writer, Wave& wave, const plan::Piece& first) {
    const JobView job = writer.finish();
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
                    joins,
                    target_.sums()});
  }

  void name(const plan::Piece* piece, std::string_view name) {
    schedule_.names.emplace_back(piece, name);
  }

  std::string_view op_;
  const plan::Program& program_;
  const plan::Target& target_;
  std::int64_t block_bytes_;
  Schedule& schedule_;
  /// What the first piece of the last job reads.
  Interval& last_reads_;
};

}  // namespace

Schedule schedule(std::string_view op, const plan::Program& program, std::int64_t block_bytes) {
  Schedule schedule;
  Interval last_reads;
  for (const plan::Pass& pass : program.passes) {
    schedule.passes.emplace_back();
    for (const plan::Target& target : pass.targets) {
      Scheduler(op, program, target, block_bytes, schedule, last_reads).add_target();
    }
  }
  return schedule;
}

}  // namespace restride::cuda

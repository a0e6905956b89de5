#include "cuda/encode.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace restride::cuda {
namespace {

/// Of a DirectJob with several pieces. Each costs the launch 48 bytes, so two pieces get only five.
std::int64_t max_turns(std::size_t pieces) {
  return std::min<std::int64_t>(2 * static_cast<std::int64_t>(pieces) + 1, kWarps);
}

/// With fewer of their lanes at work, such pieces get a job each.
constexpr double kMinBusyShare = 0.75;

Loop loop_of(std::int64_t count, std::int64_t src_step, std::int64_t dst_step) {
  return {Divisor::of(count), static_cast<std::int32_t>(src_step), Divisor::of(dst_step), 0, 0};
}

/// How many of the kernel's cells one of the operation's makes.
std::int64_t scale_of(const Operation& operation) {
  return operation.takes_words() ? operation.dst_size : 1;
}

Piece whole_piece(JobWriter& writer, const Transfer& transfer) {
  PerLoop<Loop> loops;
  for (const map::Loop& loop : transfer.loops) {
    const std::int64_t scale = loops.empty() ? scale_of(transfer.operation) : 1;
    loops.push_back(loop_of(loop.count * scale, loop.src_step / scale, loop.dst_step / scale));
  }
  return writer.piece_of(transfer, loops);
}

// Direct jobs.

std::int64_t warp_bytes(Limits limits) {
  return round_up(limits.block_bytes / kWarps, kVectorBytes);
}

std::int64_t turn_count(Span<std::int64_t> round_bytes, Limits limits) {
  std::int64_t turns = 0;
  for (const std::int64_t bytes : round_bytes) turns += ceil_div(bytes, warp_bytes(limits));
  return turns;
}

/// In each round the warps move `round_bytes[i]` of piece i, for each of `sources` sources.
JobView write_rounds(JobWriter& writer, Span<Transfer> pieces, Span<std::int64_t> round_bytes,
                     Limits limits, std::size_t sources = 1, std::int64_t source_dst_step = 0) {
  writer.begin(sizeof(DirectJob) + turn_count(round_bytes, limits) * sizeof(Turn));
  detail::SmallVector<Turn, kWarps> turns;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Piece piece = whole_piece(writer, pieces[i]);
    const auto cells = [&](std::int64_t bytes) {
      return static_cast<std::uint32_t>(bytes / pieces[i].operation.dst_size *
                                        scale_of(pieces[i].operation));
    };
    for (std::int64_t done = 0; done < round_bytes[i]; done += warp_bytes(limits)) {
      turns.push_back({piece, cells(done),
                       cells(std::min(done + warp_bytes(limits), round_bytes[i])),
                       cells(round_bytes[i]), cells(pieces[i].dst_bytes())});
    }
  }
  writer.bind_later_sources(pieces[0], sources);
  const auto warps = static_cast<std::int64_t>(turns.size() + sources - 1);
  DirectJob job = {};
  job.kind = Job::kDirect;
  job.warps_per_round = Divisor::of(warps);
  job.last_turn = turns.size() - 1;
  job.source_dst_step = source_dst_step;
  const std::int64_t rounds = ceil_div(pieces[0].dst_bytes(), round_bytes[0]);
  return writer.finish(job, ceil_div(rounds * warps, kWarps), kDirectJobs, turns);
}

std::optional<JobView> write_equal_sources(JobWriter& writer, const Panel& panel, Limits limits) {
  Transfer first = panel.whole;
  map::Loop& joined = first.loops[panel.joined_loop];
  joined.count /= static_cast<std::int64_t>(panel.sources());
  for (std::size_t i = 0; i < panel.borders.size(); ++i) {
    if (panel.borders[i] != i * joined.count) return {};
  }
  // Misaligned bytes touch one more vector than they fill.
  std::int64_t bytes = warp_bytes(limits);
  if (first.operation.takes_words() && first.item_bytes() < 4 && bytes > kVectorBytes) {
    bytes -= kVectorBytes;
  }
  const std::int64_t warps = ceil_div(panel.whole.dst_bytes(), bytes);
  const std::int64_t source_dst_step = panel.sources() > 1 ? joined.count * joined.dst_step : 0;
  if (std::max({first.reach(), warps, source_dst_step}) > limits.reach_bytes) return {};
  return write_rounds(writer, {&first, 1}, {bytes}, limits, panel.sources(), source_dst_step);
}

// Boxes.

/// Adds a side of a box outside the others, or lengthens the last one if it just continues that.
void add_side(PerLoop<Loop>& sides, Loop side) {
  if (sides.empty()) return sides.push_back(side);
  if (side.count.value == 1) return;
  Loop& inner = sides.back();
  const std::int64_t length = inner.count.value;
  if (inner.last_count != length || side.src_step != length * inner.src_step ||
      side.dst_step.value != length * inner.dst_step.value) {
    return sides.push_back(side);
  }
  inner.count = Divisor::of(length * side.count.value);
  inner.last_count *= side.last_count;
  inner.cut = side.cut;
}

JobView write_box(JobWriter& writer, const Panel& panel, const Box& box) {
  writer.begin(sizeof(BoxJob));
  const Transfer& whole = panel.whole;
  const auto role_of = [&](std::size_t i) {
    if (panel.sources() > 1 && i == panel.joined_loop) return Cut::kJoined;
    return panel.dense_sources && i == 1 ? Cut::kOwnRows : Cut::kPlain;
  };

  PerLoop<Cut> cuts;
  PerLoop<std::uint8_t> cut_of_loop(whole.loops.size());
  std::int64_t blocks = 1;
  // Blocks that read the same cells are neighbours, so that they find them in the cache.
  for (const bool rereads : {true, false}) {
    for (std::size_t i = 0; i < whole.loops.size(); ++i) {
      const map::Loop loop = whole.loops[i];
      const std::int64_t boxes = ceil_div(loop.count, box.extents[i]);
      if (boxes == 1 || rereads != (loop.src_step == 0)) continue;
      cut_of_loop[i] = cuts.size();
      // Too many blocks are refused later, and must only not wrap to 0 here.
      cuts.push_back({Divisor::of(std::min(boxes, kMaxBlocks)), role_of(i),
                      role_of(i) == Cut::kPlain ? box.extents[i] * loop.src_step : 0,
                      box.extents[i] * loop.dst_step});
      blocks *= boxes;
    }
  }
  // The side along loop i. A run is counted in `run_scale` parts of each cell.
  const auto side = [&](std::size_t i, std::int64_t src_step, std::int64_t dst_step,
                        std::int64_t run_scale) {
    const std::int64_t scale = i == 0 ? run_scale : 1;
    // A side of one iteration is never walked, and its steps need not fit in 32 bits.
    Loop loop = loop_of(box.extents[i] * scale, src_step / scale,
                        std::min(dst_step / scale, kMaxReachBytes));
    loop.last_count = ((whole.loops[i].count - 1) % box.extents[i] + 1) * scale;
    loop.cut = cut_of_loop[i];
    return loop;
  };
  const auto load_dst_step = [&](std::size_t i) {
    return box.uses_scratch() ? box.scratch_steps[i] : whole.loops[i].dst_step;
  };

  BoxJob job = {};
  job.kind = Job::kBox;
  job.joined_loop = whole.loops.size();
  PerLoop<Loop> sides;
  for (const std::uint32_t i : box.load_order) {
    const std::int64_t src_step = role_of(i) == Cut::kOwnRows ? 0 : whole.loops[i].src_step;
    const Loop loop = side(i, src_step, load_dst_step(i), scale_of(whole.operation));
    if (panel.sources() == 1) {
      add_side(sides, loop);
    } else if (i == 0 || box.extents[i] > 1) {
      if (i == panel.joined_loop) job.joined_loop = sides.size();
      sides.push_back(loop);
    }
  }
  job.load = writer.put<Piece>({writer.piece_of(whole, sides)});
  writer.bind_later_sources(whole, panel.sources());
  if (box.uses_scratch()) {
    sides.clear();
    for (std::size_t i = 0; i < whole.loops.size(); ++i) {
      add_side(sides,
               side(i, box.scratch_steps[i], whole.loops[i].dst_step, whole.operation.dst_size));
    }
    job.flush = writer.put<Piece>({writer.piece_of(whole.dst, Operation(), sides)});
  }
  job.cuts = writer.put<Cut>(cuts);
  job.cut_count = cuts.size();
  job.sources = panel.sources();
  if (panel.sources() > 1) {
    job.borders = writer.put<std::uint32_t>(panel.borders);
    job.joined_side = box.extents[panel.joined_loop];
    job.row_side = panel.dense_sources ? box.extents[1] : 0;
    job.joined_scale = panel.joined_loop == 0 ? scale_of(whole.operation) : 1;
    job.joined_src_step = whole.loops[panel.joined_loop].src_step;
    job.joined_dst_step = load_dst_step(panel.joined_loop);
  }
  return writer.finish(job, blocks, kBoxJobs);
}

}  // namespace

std::optional<JobView> write_direct(JobWriter& writer, Span<Transfer> pieces, Limits limits) {
  // A round takes the same share of each piece, in whole sectors: some of `parts` equal parts.
  std::int64_t parts = 0;
  for (const Transfer& piece : pieces) {
    if (piece.dst_bytes() % kSectorBytes != 0 || piece.reach() > limits.reach_bytes) return {};
    parts = std::gcd(parts, piece.dst_bytes() / kSectorBytes);
  }
  std::vector<std::int64_t> best;
  double best_share = kMinBusyShare;
  for (std::int64_t taken = 1;; ++taken) {
    std::vector<std::int64_t> round_bytes;
    round_bytes.reserve(pieces.size());
    for (const Transfer& piece : pieces) round_bytes.push_back(piece.dst_bytes() / parts * taken);
    const std::int64_t turns = turn_count(round_bytes, limits);
    if (turns > max_turns(pieces.size())) break;
    const double share = static_cast<double>(std::reduce(round_bytes.begin(), round_bytes.end())) /
                         static_cast<double>(turns * warp_bytes(limits));
    if (share <= best_share) continue;
    best_share = share;
    best = round_bytes;
  }
  if (best.empty()) return {};
  return write_rounds(writer, pieces, best, limits);
}

JobView write_panel(JobWriter& writer, const Panel& panel, const Box& box, Limits limits) {
  if (!box.uses_scratch()) {
    if (const auto direct = write_equal_sources(writer, panel, limits)) return *direct;
  }
  return write_box(writer, panel, box);
}

JobView write_range(JobWriter& writer, Span<const Transfer*> transfers, Interval range,
                    std::int64_t block_bytes) {
  writer.begin(sizeof(RangeJob));
  const plan::Target& target = writer.target();
  RangeJob job = {};
  job.kind = Job::kRange;
  job.range = range;
  job.block_bytes = block_bytes;
  const Operation flush =
      target.sums() ? operation_of(target.sum_dtype, {}, target.dtype) : Operation();
  job.flush = writer.put<Operation>({flush});
  if (target.sums()) writer.writes(target.dtype.size(), flush.code == Operation::kCellOps);

  std::vector<Piece> pieces;
  for (const Transfer* transfer : transfers) {
    if (!writer.fits()) break;
    pieces.push_back(whole_piece(writer, *transfer));
    ++(transfer->addend != nullptr ? job.addend_count : job.piece_count);
  }
  job.pieces = writer.put<Piece>(pieces);
  return writer.finish(job, ceil_div(range.size(), block_bytes),
                       target.sums() ? kRangeJobs | kAddends : kRangeJobs);
}

}  // namespace restride::cuda

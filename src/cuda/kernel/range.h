#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/kernel/add.h"
#include "cuda/kernel/move.h"

// A block of a RangeJob. Every warp works out for itself which cells land in the block's range,
// with one piece in each lane, so no warp waits for another before it loads.

namespace restride::cuda {

/// The part of the output that one block owns.
struct BlockRange {
  RESTRIDE_HOST_DEVICE Interval bytes() const {
    const std::int64_t lo = job.range.lo + std::int64_t{afresh(block)} * job.block_bytes;
    return {lo, std::min(lo + job.block_bytes, job.range.hi)};
  }

  RESTRIDE_HOST_DEVICE const Operation& flush() const { return *job.at<Operation>(job.flush); }

  /// Where an offset of the output has its place. If the flush is a copy, the vectors of the
  /// scratch match those of the output.
  RESTRIDE_HOST_DEVICE Address scratch_address(std::int64_t offset) const {
    const std::int64_t lo = bytes().lo;
    return scratch + (flush().takes_words() ? (job.address(0) + lo) % kVectorBytes : 0) +
           (offset - lo);
  }

  const RangeJob& job;
  std::uint32_t block;
  Address scratch;
};

/// The cells [first, end) of a piece, which land in some range.
struct Landing {
  std::uint32_t first;
  std::uint32_t end;
};

/// `bytes` count from the piece's cell 0. This does what map::rank() does, for both their ends.
RESTRIDE_HOST_DEVICE inline Landing landing_of(const Job& job, const Piece& piece, Interval bytes) {
  if (bytes.lo >= piece.dst_reach || bytes.hi <= 0) return {};
  // What is left of the way from cell 0 to either end, and how many cells lie before that end.
  std::int32_t left[] = {static_cast<std::int32_t>(bytes.lo), static_cast<std::int32_t>(bytes.hi)};
  std::uint32_t ranks[] = {0, 0};
  RESTRIDE_NO_UNROLL
  for (int k = piece.loop_count; k-- > 0;) {
    const Loop& loop = job.at<Loop>(piece.loops)[k];
    const Divisor step = loop.dst_step;
    RESTRIDE_UNROLL
    for (int i = 0; i < 2; ++i) {
      const std::uint32_t index =
          std::min(step.quotient(std::max(left[i], 0)), loop.count.value - 1);
      ranks[i] = ranks[i] * loop.count.value + index;
      left[i] -= static_cast<std::int32_t>(index * step.value);
    }
  }
  return {ranks[0] + (left[0] > 0), ranks[1] + (left[1] > 0)};
}

/// Calls `visit(piece, landing)` for each of the job's pieces [first, end) that has cells in the
/// interval `bytes()` of the output, in their order. All lanes of a warp must call it.
template <class Threads, class Bytes, class Visit>
RESTRIDE_HOST_DEVICE void for_each_landing(Threads& threads, const RangeJob& job,
                                           std::uint32_t first, std::uint32_t end, Bytes bytes,
                                           Visit visit) {
  RESTRIDE_NO_UNROLL
  for (; first < end; first += kLanes) {
    const auto landings = threads.per_lane([&](std::uint32_t lane) {
      if (first + lane >= end) return Landing{};
      const RangeJob& own = *Threads::for_lanes(&job);
      const Piece& piece = own.at<Piece>(job.pieces)[first + lane];
      const std::int64_t shift = first >= job.piece_count ? shift_of(own, piece) : 0;
      return landing_of(own, piece, bytes().shifted(-piece.dst - shift));
    });
    std::uint32_t lanes = threads.vote(
        [&](std::uint32_t lane) { return landings.own(lane).first != landings.own(lane).end; });
    RESTRIDE_NO_UNROLL
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = trailing_zeros(lanes);
      visit(job.at<Piece>(job.pieces)[first + lane], landings.of(lane));
    }
  }
}

/// Fills the scratch. The warps are dealt out to the pieces in turn, so that small portions wait
/// for memory side by side.
template <class Threads>
RESTRIDE_HOST_DEVICE void move_pieces(Threads& threads, const BlockRange& range,
                                      std::uint32_t warp) {
  const RangeJob& job = range.job;
  const auto visit = [&](const Piece& piece, Landing landing) {
    const std::uint32_t bytes =
        (landing.end - landing.first) * job.at<Loop>(piece.loops)->dst_step.value;
    const std::uint32_t warps = std::min<std::uint32_t>((bytes - 1) / kWordChunkBytes + 1, kWarps);
    const std::uint32_t place = warp;
    warp = (warp - warps) % kWarps;
    if (place >= warps) return;
    const Portion portion = {.job = job,
                             .piece = piece,
                             .src = source_of(job, piece),
                             .dst = range.scratch_address(piece.dst),
                             .first = landing.first,
                             .end = landing.end,
                             .writes_scratch = true};
    threads.each_lane(
        [&](auto& memory, std::uint32_t lane) { move(memory, portion, {lane, place, warps}); });
  };
  for_each_landing(threads, job, 0, job.piece_count, [&] { return range.bytes(); }, visit);
}

/// Each warp owns an eighth of the totals, and adds all addends to those in the CPU's order. So
/// only the lanes of one warp wait for each other between two addends.
template <class Threads>
RESTRIDE_HOST_DEVICE void add_addends(Threads& threads, const BlockRange& range,
                                      std::uint32_t warp) {
  const RangeJob& job = range.job;
  const auto own_totals = [&] {
    const Interval all = range.bytes();
    const std::uint32_t share =
        (static_cast<std::uint32_t>(all.size()) + kWarps * kVectorBytes - 1) /
        (kWarps * kVectorBytes) * kVectorBytes;
    const std::int64_t lo = std::min(all.lo + warp * share, all.hi);
    return Interval{lo, std::min(lo + share, all.hi)};
  };
  const auto visit = [&](const Piece& piece, Landing landing) {
    const std::int64_t dst_offset = piece.dst + shift_of(job, piece);
    const AddendPortion addend = {{.job = job,
                                   .piece = piece,
                                   .src = job.address(piece.source),
                                   .dst = range.scratch_address(dst_offset),
                                   .first = landing.first,
                                   .end = landing.end,
                                   .writes_scratch = true},
                                  dst_offset};
    threads.each_lane([&](auto& memory, std::uint32_t lane) { add(memory, addend, {lane, 0, 1}); });
    threads.warp_barrier();
  };
  for_each_landing(threads, job, job.piece_count, job.piece_count + job.addend_count, own_totals,
                   visit);
}

/// Copies the scratch to the output in aligned vectors, and the bytes around those one by one.
template <class Memory>
RESTRIDE_HOST_DEVICE void flush_bytes(Memory& memory, const BlockRange& range,
                                      std::uint32_t thread) {
  const Interval own = range.bytes();
  const auto bytes = static_cast<std::uint32_t>(own.size());
  const Address src = range.scratch_address(own.lo);
  const Address dst = range.job.address(0) + own.lo;
  const std::uint32_t head = std::min<std::uint32_t>(-dst % kVectorBytes, bytes);
  const std::uint32_t tail = bytes - (bytes - head) % kVectorBytes;
  const auto copy = [&](auto item, bool active, std::uint32_t offset) {
    memory.store(active, dst + offset, load<decltype(item)>(memory, active, src + offset));
  };
  RESTRIDE_UNROLL
  for (int i = 0; i < kMaxBlockBytes / kVectorBytes; i += kThreads) {
    const std::uint32_t offset = head + (i + thread) * kVectorBytes;
    copy(Vector{}, offset < tail, offset);
  }
  const std::uint32_t offset = thread < head ? thread : tail + thread - head;
  copy(std::uint8_t{}, offset < bytes, offset);
}

/// Rounds the totals of a sum to the output's type.
template <class Memory>
RESTRIDE_HOST_DEVICE void flush_totals(Memory& memory, const BlockRange& range,
                                       std::uint32_t thread) {
  const Operation& operation = range.flush();
  const int shift = trailing_zeros(operation.src_size);
  const Interval own = range.bytes();
  const auto cells = static_cast<std::uint32_t>(own.size()) >> shift;
  const Address dst = range.job.address(0) + (own.lo >> shift) * operation.dst_size;
  if (memory.can(kCellByCell) &&
      (operation.code != Operation::kFloatCast || range.job.misaligned)) {
    RESTRIDE_NO_UNROLL
    for (std::uint32_t cell = thread; cell < cells; cell += kThreads) {
      move_cell(memory, operation, range.scratch + (cell << shift),
                dst + cell * operation.dst_size);
    }
    return;
  }
  // From float32 to float16 or bfloat16.
  constexpr int kCount = 4;
  RESTRIDE_NO_UNROLL
  for (std::uint32_t first = thread; first - thread < cells; first += kCount * kThreads) {
    const auto cell = [&](int i) { return first + i * kThreads; };
    std::uint32_t totals[kCount];
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      totals[i] = load<std::uint32_t>(memory, cell(i) < cells, range.scratch + 4 * cell(i));
    }
    round_floats(operation, totals);
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      memory.store(cell(i) < cells, dst + 2 * cell(i), static_cast<std::uint16_t>(totals[i]));
    }
  }
}

template <class Threads>
RESTRIDE_HOST_DEVICE void run_range(Threads& threads, const RangeJob& job, std::uint32_t block,
                                    Address scratch) {
  const BlockRange range = {job, block, scratch};
  threads.each_warp([&](std::uint32_t warp) { move_pieces(threads, range, warp); });
  threads.barrier();
  const bool sums = threads.can(kAddends) && job.addend_count != 0;
  if (sums) {
    threads.each_warp([&](std::uint32_t warp) { add_addends(threads, range, warp); });
    threads.barrier();
  }
  threads.each_warp([&](std::uint32_t warp) {
    threads.each_lane([&](auto& memory, std::uint32_t lane) {
      if (threads.can(kAddends) && !range.flush().takes_words()) {
        flush_totals(memory, range, warp * kLanes + lane);
      } else {
        flush_bytes(memory, range, warp * kLanes + lane);
      }
    });
  });
}

}  // namespace restride::cuda

#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/kernel/move.h"

// A block of a BoxJob. Every warp works out for itself where the box lies.

namespace restride::cuda {

/// All the cells that one source has in a box. Its loops are the sides of that box.
struct BoxPortion : Portion {
  // The movers are templates over the type of portion, so these need not be virtual.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  RESTRIDE_HOST_DEVICE Divisor count(int k) const {
    const Loop& side = loop(k);
    const std::uint32_t length =
        (last_boxes >> side.cut & 1) != 0 ? side.last_count : side.count.value;
    return Divisor::of_small(k == joined_loop ? joined_count : length);
  }

  RESTRIDE_HOST_DEVICE std::int32_t src_step(int k) const {
    return loop(k).src_step + (k == 1 ? own_row_bytes : 0);
  }

  RESTRIDE_HOST_DEVICE std::uint32_t item_bits() const {
    return piece.item_bits | count(0).value | own_row_bytes;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  /// Bit i is set if the box is the last along cut i.
  std::uint32_t last_boxes;
  /// What depends on the source, in a panel.
  int joined_loop = -1;
  std::uint32_t joined_count = 0;
  std::int32_t own_row_bytes = 0;
};

/// Where a block's box lies.
struct BoxPlace {
  RESTRIDE_HOST_DEVICE BoxPlace(const BoxJob& job, std::uint32_t block) {
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < job.cut_count; ++i) {
      const Cut& cut = job.at<Cut>(job.cuts)[i];
      const std::uint32_t index = cut.boxes.remainder(block);
      block = cut.boxes.quotient(block);
      src += index * cut.src_step;
      dst += index * cut.dst_step;
      if (index + 1 == cut.boxes.value) last_boxes |= 1U << i;
      if (cut.role == Cut::kJoined) joined_first = index * job.joined_side;
      if (cut.role == Cut::kOwnRows) row_box = index;
    }
  }

  /// In a panel, `src` leaves out the two loops that depend on the source.
  std::int64_t src = 0;
  std::int64_t dst = 0;
  std::uint32_t last_boxes = 0;
  std::uint32_t joined_first = 0;
  std::uint32_t row_box = 0;
};

/// The source of a panel that has that iteration of the joined loop. The lanes look at 32 borders
/// at once.
template <class Threads>
RESTRIDE_HOST_DEVICE std::uint32_t source_at(Threads& threads, const BoxJob& job,
                                             std::uint32_t iteration) {
  const std::uint32_t* borders = Threads::for_lanes(job.at<std::uint32_t>(job.borders));
  std::uint32_t source = 0;
  RESTRIDE_NO_UNROLL
  for (std::uint32_t stride = kLanes * kLanes; stride != 0; stride /= kLanes) {
    if (stride >= job.sources) continue;
    const std::uint32_t later = threads.vote([&](std::uint32_t lane) {
      const std::uint32_t next = source + (lane + 1) * stride;
      return next >= job.sources || borders[next] > iteration;
    });
    source += trailing_zeros(later) * stride;
  }
  return source;
}

/// Narrows a portion of the whole box to the part that one source of a panel has.
RESTRIDE_HOST_DEVICE inline void keep_source(const BoxJob& job, const BoxPlace& place,
                                             std::uint32_t source, BoxPortion& portion) {
  const std::uint32_t* borders = job.at<std::uint32_t>(job.borders) + source;
  const std::uint32_t first = std::max(borders[0], place.joined_first);
  const std::uint32_t before = first - place.joined_first;
  portion.joined_loop = job.joined_loop;
  portion.joined_count = std::min(borders[1] - first, job.joined_side - before) * job.joined_scale;
  portion.src += (first - borders[0]) * job.joined_src_step;
  portion.dst += before * job.joined_dst_step;
  if (job.row_side == 0) return;
  const std::int64_t row_bytes = (borders[1] - borders[0]) * job.joined_src_step;
  portion.src += std::int64_t{place.row_box} * job.row_side * row_bytes;
  portion.own_row_bytes = static_cast<std::int32_t>(row_bytes);
}

/// Does one warp's share of the job's load, or of its flush.
template <class Threads>
RESTRIDE_HOST_DEVICE void move_box(Threads& threads, const BoxJob& job, std::uint32_t block,
                                   bool flushes, Address scratch, std::uint32_t warp) {
  const bool joins = !flushes && job.sources > 1;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  if (joins) {
    const std::uint32_t start = BoxPlace(job, afresh(block)).joined_first;
    first = source_at(threads, job, start);
    last = source_at(threads, job, start + std::min(job.joined_side - 1U, ~start));
  }
  // Few sources get 2^shift warps each, and many take the warps in turn.
  static_assert(kWarps == 8);
  const std::uint32_t others = last - first;
  const int shift = others == 0 ? 3 : others == 1 ? 2 : others < 4 ? 1 : 0;

  RESTRIDE_NO_UNROLL
  for (std::uint32_t source = first + (warp >> shift); source <= last; source += kWarps >> shift) {
    const BoxPlace place(job, afresh(block));
    const Piece& piece = *job.at<Piece>(afresh(flushes ? job.flush : job.load));
    const bool writes_scratch = !flushes && job.flush != 0;
    BoxPortion portion = {{.job = job,
                           .piece = piece,
                           .src = flushes ? scratch : source_of(job, piece, source) + place.src,
                           .dst = writes_scratch ? scratch : job.address(0) + piece.dst + place.dst,
                           .first = 0,
                           .end = 1,
                           .writes_scratch = writes_scratch},
                          place.last_boxes};
    if (joins) keep_source(job, place, source, portion);
    RESTRIDE_NO_UNROLL
    for (int k = 0; k < piece.loop_count; ++k) portion.end *= portion.count(k).value;
    threads.each_lane([&](auto& memory, std::uint32_t lane) {
      move(memory, portion, {lane, warp & ~(~0U << shift), 1U << shift});
    });
  }
}

template <class Threads>
RESTRIDE_HOST_DEVICE void run_box(Threads& threads, const BoxJob& job, std::uint32_t block,
                                  Address scratch) {
  // The load and the flush are two turns of a loop, so that the movers are compiled only once.
  RESTRIDE_NO_UNROLL
  for (bool flushes = false;; flushes = true) {
    threads.each_warp(
        [&](std::uint32_t warp) { move_box(threads, job, block, flushes, scratch, warp); });
    if (flushes || job.flush == 0) return;
    threads.barrier();
  }
}

}  // namespace restride::cuda

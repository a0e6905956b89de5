#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/kernel/move.h"

// A block of a DirectJob. Its warps share nothing, and so never wait for each other.

namespace restride::cuda {

template <class Threads>
RESTRIDE_HOST_DEVICE void run_direct(Threads& threads, const DirectJob& job, std::uint32_t block) {
  threads.each_warp([&](std::uint32_t warp) {
    const std::uint32_t round = job.warps_per_round.quotient(block * kWarps + warp);
    const std::uint32_t place = job.warps_per_round.remainder(block * kWarps + warp);
    const std::uint32_t index = std::min<std::uint32_t>(place, job.last_turn);
    const std::uint32_t source = place - index;
    const Turn& turn = job.turns()[index];
    const std::uint32_t first = turn.first + round * turn.period;
    const std::uint32_t end = std::min(turn.end + round * turn.period, turn.cells);
    if (first >= end) return;
    const Portion portion = {
        .job = job,
        .piece = turn.piece,
        .src = source_of(job, turn.piece, source),
        .dst = job.address(0) + turn.piece.dst + std::uint64_t{source} * job.source_dst_step,
        .first = first,
        .end = end,
        .writes_scratch = false};
    threads.each_lane(
        [&](auto& memory, std::uint32_t lane) { move(memory, portion, {lane, 0, 1}); });
  });
}

}  // namespace restride::cuda

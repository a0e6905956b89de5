#pragma once

#include <cstdint>

#include "cuda/phases/add.h"
#include "cuda/phases/locate.h"
#include "cuda/phases/move.h"

// All that one block does. It compiles for the host too, where tests play the threads one by one.

namespace restride::cuda {

/// Moves slice `first + i` for each bit i of `slices`. The warps take the chunks in turn, so small
/// slices wait for memory side by side.
template <class Memory>
RESTRIDE_HOST_DEVICE void move(Memory& memory, const Shared& shared, int first,
                               std::uint32_t slices, int thread) {
  const std::uint32_t lane = thread & (kLanes - 1);
  std::uint32_t chunk = static_cast<std::uint32_t>(thread) / kLanes;
  RESTRIDE_NO_UNROLL
  for (; slices != 0; slices &= slices - 1) {
    const int index = first + trailing_zeros(slices);
    const Slice::Mover mover = shared.slices[index].mover;
    const int shift = trailing_zeros(kLanes * items_per_lane(mover));
    const std::uint32_t chunks = ((shared.items[index] - 1) >> shift) + 1;
    RESTRIDE_NO_UNROLL
    for (; chunk < chunks; chunk += kWarps) {
      const std::uint32_t item = (chunk << shift) + lane;
      if (mover == Slice::kVector) {
        move_items<Vector, Slice::kVector>(memory, shared, index, item);
      } else if (mover == Slice::kNarrow) {
        move_items<std::uint32_t, Slice::kNarrow>(memory, shared, index, item);
      } else if (mover == Slice::kWide) {
        move_items<std::uint64_t, Slice::kWide>(memory, shared, index, item);
      } else if (mover == Slice::kSpread) {
        spread_items(memory, shared, index, item);
      } else if (mover == Slice::kAny) {
        move_any(memory, shared, index, item);
      } else if (mover == Slice::kAddCells) {
        add_floats<Slice::kAddCells, 1>(memory, shared, index, item);
      } else if (mover == Slice::kAddRepeats) {
        add_floats<Slice::kAddRepeats, kRepeatsInFlight>(memory, shared, index, item);
      } else {
        add_any(memory, shared, index, item);
      }
    }
    chunk -= chunks;
  }
}

/// `threads.phase(f)` calls `f(memory, thread)` on every thread, and then is a barrier.
/// `threads.vote(f)` has bit i set if `f(i)`, for each lane i.
///
/// Between two phases every thread reads shared memory at its own pace. So the next phase must not
/// write what is read here: only locate() does, and a phase of move() always comes before it.
template <class Threads>
RESTRIDE_HOST_DEVICE void run_block(Threads& threads, const Header& header, std::uint32_t block,
                                    Shared& shared) {
  // The flush is one more round, so that move() is compiled only once.
  int round = 0;
  int rounds = 1;
  do {
    const bool flushes = round == rounds;
    if (!flushes) {
      threads.phase([&](auto&, int thread) { locate(header, block, round, thread, shared); });
    }
    rounds = shared.rounds;
    const int first = flushes ? Shared::kFlush : 0;
    const auto in_use = [&](int lane) { return shared.items[first + lane] != 0; };
    std::uint32_t left = threads.vote(in_use);
    const std::uint32_t addends =
        threads.vote([&](int lane) { return in_use(lane) && shared.slices[first + lane].adds(); });
    // Pieces never meet, and go together. Addends come after them, one at a time.
    do {
      const std::uint32_t slices = (left & ~addends) != 0 ? left & ~addends : lowest_bit(left);
      threads.phase([&](auto& memory, int thread) { move(memory, shared, first, slices, thread); });
      left &= ~slices;
    } while (left != 0);
  } while (++round < rounds + shared.staged);
}

}  // namespace restride::cuda

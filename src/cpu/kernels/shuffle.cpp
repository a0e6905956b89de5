#include "cpu/kernels/finish.h"

// Short periods: interleaving, deinterleaving, reversing and dropping cells. The table stays in
// registers, and the output is written once, in order and in whole vectors. Kernels are specialised
// on counts, never on shapes.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// The last vector of a round and the last round of a plane move back to fit. With masks, those are
/// read before what they overlap is written, so that the source may be the destination.
template <int kVectors, int kSlots, bool kBroadcast, Finish kFinish>
void shuffle(char* dst, std::int64_t planes, std::int64_t dst_plane_step, std::int64_t periods,
             const ShuffleSource* sources, const void* parameters) {
  const auto& table = *static_cast<const ShuffleTable*>(parameters);
  Vector indexes[kVectors][kSlots];
  std::int64_t offsets[kVectors][kSlots][2];
  Store<kFinish> stores[kVectors];
  for (int vector = 0; vector < kVectors; ++vector) {
    for (int slot = 0; slot < kSlots; ++slot) {
      const ShuffleTable::Window& window = table.windows[vector][slot];
      indexes[vector][slot] = load(window.indexes);
      offsets[vector][slot][0] = window.lane_offsets[0];
      offsets[vector][slot][1] = window.lane_offsets[1];
    }
    stores[vector] = Store<kFinish>(&table.masks[vector]);
  }
  const std::int64_t last_offset = kVectors == 1 ? 0 : table.bytes - kVectorBytes;
  const std::int64_t round_step = table.periods * table.period_step;
  const std::int64_t last_round_start = periods - table.periods;
  const std::int64_t last_round_offset = last_round_start * table.period_step;
  std::int64_t advances[kSlots];
  for (int slot = 0; slot < kSlots; ++slot) {
    advances[slot] = table.periods * sources[slot].period_step;
  }

  const char* from[kSlots];
  const auto read_vector = [&](int vector) __attribute__((always_inline)) {
    Vector value = {};
#pragma GCC unroll 4
    for (int slot = 0; slot < kSlots; ++slot) {
      const char* const first = from[slot] + offsets[vector][slot][0];
      const Vector window = kBroadcast ? load_broadcast(first)
                                       : load_lanes(first, from[slot] + offsets[vector][slot][1]);
      value |= look_up(window, indexes[vector][slot]);
    }
    return value;
  };
  const auto write_round = [&](char* to, std::int64_t to_last) __attribute__((always_inline)) {
    const Vector last = read_vector(kVectors - 1);
#pragma GCC unroll 2
    for (int vector = 0; vector < kVectors - 1; ++vector) {
      stores[vector](to + vector * kVectorBytes, read_vector(vector));
    }
    stores[kVectors - 1](to + to_last, last);
  };

  const std::int64_t dst_ahead = table.prefetched_rounds_ahead * round_step;
  const std::int64_t src_ahead = table.prefetched_rounds_ahead * advances[0];
  const auto prefetch_later_round = [&](const char* to) __attribute__((always_inline)) {
    prefetch(to, dst_ahead);
    prefetch(from[0], src_ahead);
    // A longer round needs a second line on each side. The middle of its source lies in that one.
    if constexpr (kVectors * kVectorBytes > kCacheLineBytes) {
      prefetch(to, dst_ahead + kCacheLineBytes);
      prefetch(from[0], src_ahead + advances[0] / 2);
    }
  };

  for (std::int64_t plane = 0; plane < planes; ++plane, dst += dst_plane_step) {
    const auto start_at = [&](std::int64_t period) __attribute__((always_inline)) {
      for (int slot = 0; slot < kSlots; ++slot) {
        from[slot] = sources[slot].data + plane * sources[slot].plane_step +
                     period * sources[slot].period_step;
      }
    };
    char* const last_round = dst + last_round_offset;
    alignas(kVectorBytes) char held[kVectors * kVectorBytes];
    if constexpr (is_masks(kFinish)) {
      start_at(last_round_start);
      write_round(held, (kVectors - 1) * kVectorBytes);
    }
    start_at(0);
    char* to = dst;
    if (const int skipped = table.periods_to_alignment[bytes_to_boundary(dst, kVectorBytes)]) {
      write_round(dst, last_offset);
      start_at(skipped);
      to += skipped * table.period_step;
    }
    for (; to < last_round; to += round_step) {
      if (dst_ahead != 0) prefetch_later_round(to);
      write_round(to, last_offset);
      for (int slot = 0; slot < kSlots; ++slot) from[slot] += advances[slot];
    }
    if constexpr (is_masks(kFinish)) {
      for (int vector = 0; vector < kVectors; ++vector) {
        store(last_round + (vector < kVectors - 1 ? vector * kVectorBytes : last_offset),
              load(held + vector * kVectorBytes));
      }
    } else {
      start_at(last_round_start);
      write_round(last_round, last_offset);
    }
  }
}

template <bool kBroadcast, int kVectors = 1, int kSlots = 1>
ShuffleKernel shuffle_for(int vectors, int slots, Finish finish) {
  if constexpr (!kHasLookup || kVectors > ShuffleTable::kMaxVectors ||
                kSlots > ShuffleTable::kMaxSlots) {
    return nullptr;
  } else {
    if (vectors > kVectors)
      return shuffle_for<kBroadcast, kVectors + 1, kSlots>(vectors, slots, finish);
    if (slots > kSlots)
      return shuffle_for<kBroadcast, kVectors, kSlots + 1>(vectors, slots, finish);
    switch (finish) {
      case Finish::kNone: return shuffle<kVectors, kSlots, kBroadcast, Finish::kNone>;
      case Finish::kMasks: return shuffle<kVectors, kSlots, kBroadcast, Finish::kMasks>;
      case Finish::kCarryingMasks:
        return shuffle<kVectors, kSlots, kBroadcast, Finish::kCarryingMasks>;
      default: return nullptr;
    }
  }
}

}  // namespace

ShuffleKernel shuffle_kernel(int vectors, int slots, bool broadcast, Finish finish) {
  // With one lane, the two kinds of window are the same.
  return broadcast ? shuffle_for<true>(vectors, slots, finish)
                   : shuffle_for<kLanes == 1>(vectors, slots, finish);
}

}  // namespace restride::cpu::RESTRIDE_ISA

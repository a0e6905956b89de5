#include "cpu/kernels/finish.h"

// Short periods: interleaving, deinterleaving, reversing and dropping cells. The table stays in
// registers, and the output is written once, in order and in whole vectors. Kernels are specialised
// on counts, never on shapes.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

template <Windows kWindows>
[[gnu::always_inline]] inline Vector look_up_window(const char* source,
                                                    const std::int64_t (&lane_offsets)[2],
                                                    Vector indexes) {
  const char* const first = source + lane_offsets[0];
#ifdef RESTRIDE_ISA_VBMI
  static_assert(kWindows == Windows::kWide);
  return look_up_wide(first, indexes);
#else
  if constexpr (kWindows == Windows::kBroadcast) return look_up(load_broadcast(first), indexes);
  return look_up(load_lanes(first, source + lane_offsets[1]), indexes);
#endif
}

/// The last vector of a round and the last round of a plane move back to fit. With masks, those are
/// read before what they overlap is written, so that the source may be the destination.
template <int kVectors, int kSlots, Windows kWindows, Finish kFinish>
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
      value |= look_up_window<kWindows>(from[slot], offsets[vector][slot], indexes[vector][slot]);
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
    // A longer round also prefetches its second line of destination, and the middle of its source.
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

template <Windows kWindows, int kVectors = 1, int kSlots = 1>
ShuffleKernel shuffle_for(int vectors, int slots, Finish finish) {
  if constexpr (!kHasLookup || kVectors > ShuffleTable::kMaxVectors ||
                kSlots > ShuffleTable::kMaxSlots) {
    return nullptr;
  } else {
    if (vectors > kVectors)
      return shuffle_for<kWindows, kVectors + 1, kSlots>(vectors, slots, finish);
    if (slots > kSlots) return shuffle_for<kWindows, kVectors, kSlots + 1>(vectors, slots, finish);
    switch (finish) {
      case Finish::kNone: return shuffle<kVectors, kSlots, kWindows, Finish::kNone>;
      case Finish::kMasks: return shuffle<kVectors, kSlots, kWindows, Finish::kMasks>;
      case Finish::kCarryingMasks:
        return shuffle<kVectors, kSlots, kWindows, Finish::kCarryingMasks>;
      default: return nullptr;
    }
  }
}

}  // namespace

#ifdef RESTRIDE_ISA_VBMI
ShuffleKernel wide_shuffle_kernel(int vectors, int slots, Finish finish) {
  return shuffle_for<Windows::kWide>(vectors, slots, finish);
}
#else
ShuffleKernel shuffle_kernel(int vectors, int slots, Windows windows, Finish finish) {
  // With one lane, the two kinds of window are the same.
  if constexpr (kLanes > 1) {
    if (windows == Windows::kPerLane) return shuffle_for<Windows::kPerLane>(vectors, slots, finish);
  }
  return shuffle_for<Windows::kBroadcast>(vectors, slots, finish);
}
#endif

}  // namespace restride::cpu::RESTRIDE_ISA

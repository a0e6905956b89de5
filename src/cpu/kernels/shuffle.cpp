#include "cpu/kernels/families.h"

// Short periods: interleaving, deinterleaving, reversing and dropping cells. The output is written
// once, in order and in whole vectors. Kernels are specialised on counts, never on shapes.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// The sources of so many slots still fit in registers.
constexpr int kMaxUnrolledSlots = 8;

/// A count of 0 in a template argument stands for the table's, at run time.
constexpr int kAny = 0;

template <bool kBroadcast>
[[gnu::always_inline]] inline Vector read_window(const char* from, const std::int64_t* lane_offsets,
                                                 Vector indexes) {
  return look_up(kBroadcast ? load_broadcast(from + lane_offsets[0])
                            : load_lanes(from + lane_offsets[0], from + lane_offsets[1]),
                 indexes);
}

/// Writes each round of each plane from `read_vector(sources, vector)`. The last vector of a round
/// and the last round of a plane move back to fit. If `kReadsFirst`, those are read before what
/// they overlap is written, so that masks may work in place.
template <int kVectors, int kSlots, bool kReadsFirst, class ReadVector>
[[gnu::always_inline]] inline void write_planes(char* dst, std::int64_t planes,
                                                std::int64_t dst_plane_step, std::int64_t periods,
                                                const ShuffleSource* sources,
                                                const ShuffleTable& table, ReadVector read_vector) {
  constexpr int kSlotCapacity = kSlots == kAny ? ShuffleTable::kMaxSlots : kSlots;
  const int slots = kSlots == kAny ? table.slots : kSlots;
  const int last_vector = (kVectors == kAny ? table.vectors : kVectors) - 1;
  const std::int64_t last_offset = kVectors == 1 ? 0 : table.bytes - kVectorBytes;
  const std::int64_t round_step = table.periods * table.period_step;
  const std::int64_t last_round_start = periods - table.periods;
  const std::int64_t last_round_offset = last_round_start * table.period_step;
  std::int64_t advances[kSlotCapacity];
  for (int slot = 0; slot < slots; ++slot)
    advances[slot] = table.periods * sources[slot].period_step;

  const char* from[kSlotCapacity];
  const auto write_round = [&](char* to, std::int64_t to_last) __attribute__((always_inline)) {
    const Vector last = read_vector(from, last_vector);
#pragma GCC unroll 2
    for (int vector = 0; vector < last_vector; ++vector) {
      store(to + vector * kVectorBytes, read_vector(from, vector));
    }
    store(to + to_last, last);
  };

  for (std::int64_t plane = 0; plane < planes; ++plane, dst += dst_plane_step) {
    const auto start_at = [&](std::int64_t period) __attribute__((always_inline)) {
      for (int slot = 0; slot < slots; ++slot) {
        from[slot] = sources[slot].data + plane * sources[slot].plane_step +
                     period * sources[slot].period_step;
      }
    };
    char* const last_round = dst + last_round_offset;
    alignas(kVectorBytes) char
        held[(kVectors == kAny ? ShuffleTable::kMaxVectors : kVectors) * kVectorBytes];
    if constexpr (kReadsFirst) {
      start_at(last_round_start);
      write_round(held, last_vector * kVectorBytes);
    }
    start_at(0);
    for (char* to = dst; to < last_round; to += round_step) {
      write_round(to, last_offset);
      for (int slot = 0; slot < slots; ++slot) from[slot] += advances[slot];
    }
    if constexpr (kReadsFirst) {
      for (int vector = 0; vector <= last_vector; ++vector) {
        store(last_round + (vector < last_vector ? vector * kVectorBytes : last_offset),
              load(held + vector * kVectorBytes));
      }
    } else {
      start_at(last_round_start);
      write_round(last_round, last_offset);
    }
  }
}

template <int kVectors, int kSlots, bool kBroadcast, Finish kFinish>
void shuffle_in_registers(char* dst, std::int64_t planes, std::int64_t dst_plane_step,
                          std::int64_t periods, const ShuffleSource* sources,
                          const ShuffleTable& table) {
  constexpr bool kMasked = kFinish == Finish::kMasks;
  Vector indexes[kVectors][kSlots];
  std::int64_t offsets[kVectors][kSlots][2];
  Vector keep[kVectors] = {};
  Vector flip[kVectors] = {};
  for (int vector = 0; vector < kVectors; ++vector) {
    for (int slot = 0; slot < kSlots; ++slot) {
      const ShuffleTable::Window& window = table.windows[vector * kSlots + slot];
      indexes[vector][slot] = load(window.indexes);
      offsets[vector][slot][0] = window.lane_offsets[0];
      offsets[vector][slot][1] = window.lane_offsets[1];
    }
    if constexpr (kMasked) {
      keep[vector] = load(table.masks[vector].keep);
      flip[vector] = load(table.masks[vector].flip);
    }
  }
  const auto read_vector = [&](const char* const* from, int vector) __attribute__((always_inline)) {
    Vector value = {};
#pragma GCC unroll 4
    for (int slot = 0; slot < kSlots; ++slot) {
      value |= read_window<kBroadcast>(from[slot], offsets[vector][slot], indexes[vector][slot]);
    }
    if constexpr (kFinish == Finish::kToFloat) {
      using Integers = VectorOf<std::int32_t, kVectorBytes>::Type;
      value = Vector(__builtin_convertvector(Integers(value), VectorOf<float, kVectorBytes>::Type));
    }
    return kMasked ? (value & keep[vector]) ^ flip[vector] : value;
  };
  write_planes<kVectors, kSlots, kMasked>(dst, planes, dst_plane_step, periods, sources, table,
                                          read_vector);
}

template <int kSlots, bool kBroadcast>
void shuffle_from_table(char* dst, std::int64_t planes, std::int64_t dst_plane_step,
                        std::int64_t periods, const ShuffleSource* sources,
                        const ShuffleTable& table) {
  const int slots = kSlots == kAny ? table.slots : kSlots;
  const ShuffleTable::Window* const windows = table.windows;
  const ShuffleTable::VectorMasks* const masks = table.masks;
  const auto read_vector = [=](const char* const* from, int vector) __attribute__((always_inline)) {
    const ShuffleTable::Window* window = windows + vector * slots;
    Vector value = {};
    for (int slot = 0; slot < slots; ++slot, ++window) {
      value |= read_window<kBroadcast>(from[slot], window->lane_offsets, load(window->indexes));
    }
    return masks != nullptr ? (value & load(masks[vector].keep)) ^ load(masks[vector].flip) : value;
  };
  write_planes<kAny, kSlots, true>(dst, planes, dst_plane_step, periods, sources, table,
                                   read_vector);
}

template <int kSlots, bool kBroadcast, int kVectors = 1>
ShuffleKernel for_vectors(int vectors, Finish finish) {
  if constexpr (kVectors > ShuffleTable::kMaxVectorsInRegisters ||
                kSlots > ShuffleTable::kMaxSlotsInRegisters) {
    return finish == Finish::kToFloat ? nullptr : shuffle_from_table<kSlots, kBroadcast>;
  } else {
    if (vectors > kVectors) return for_vectors<kSlots, kBroadcast, kVectors + 1>(vectors, finish);
    if (finish == Finish::kNone) {
      return shuffle_in_registers<kVectors, kSlots, kBroadcast, Finish::kNone>;
    }
    if (finish == Finish::kMasks) {
      return shuffle_in_registers<kVectors, kSlots, kBroadcast, Finish::kMasks>;
    }
    if constexpr (kSlots == 1) {
      return shuffle_in_registers<kVectors, kSlots, kBroadcast, Finish::kToFloat>;
    }
    return nullptr;
  }
}

template <bool kBroadcast, int kSlots = 1>
ShuffleKernel for_slots(int vectors, int slots, Finish finish) {
  if constexpr (!kHasLookup) {
    return nullptr;
  } else if constexpr (kSlots > kMaxUnrolledSlots) {
    return finish == Finish::kToFloat ? nullptr : shuffle_from_table<kAny, kBroadcast>;
  } else {
    return slots > kSlots ? for_slots<kBroadcast, kSlots + 1>(vectors, slots, finish)
                          : for_vectors<kSlots, kBroadcast>(vectors, finish);
  }
}

}  // namespace

ShuffleKernel shuffle_kernel(int vectors, int slots, bool broadcast, Finish finish) {
  // With one lane, the two kinds of window are the same.
  return broadcast ? for_slots<true>(vectors, slots, finish)
                   : for_slots<kLanes == 1>(vectors, slots, finish);
}

}  // namespace restride::cpu::RESTRIDE_ISA

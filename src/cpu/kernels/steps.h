#pragma once

#include <cstddef>

#include "cpu/kernels/lanes.h"

// What each step of the machine does to the accumulator.

namespace restride::cpu::RESTRIDE_ISA {

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The steps for an accumulator of so many vectors. With just one, each of its lanes holds the same
/// cell, so that no lane can have a fault that the cell does not have.
template <int... kVector>
struct Steps {
  static constexpr bool kIsWide = sizeof...(kVector) > 1;

  /// A list in braces is computed in its order, so memory is read upwards, as the hardware's
  /// prefetching expects.
  struct Strip {
    Vector vectors[sizeof...(kVector)];
  };

  /// A step, and the number of the strip's first cell in its row.
  struct Context {
    template <class T>
    [[gnu::always_inline]] char* address(MachineOperand operand) const {
      return places[operand.place] + (at & operand.advances) * std::int64_t{sizeof(T)};
    }

    const MachineStep* step;
    char* const* places;
    std::int64_t at;
  };

  template <class T, bool kIsSplat>
  [[gnu::always_inline]] static Lanes<T> read(const char* cells, std::ptrdiff_t vector) {
    return kIsSplat || !kIsWide ? splat_of<T>(cells) : load<Lanes<T>>(cells + vector * kVectorBytes);
  }

  template <MachineOp kOp, class T>
  [[gnu::always_inline]] static void store_cells(char* to, const Strip& x) {
    if constexpr (!kIsWide) {
      store(to, Lanes<T>(x.vectors[0])[0]);
    } else if (kOp == MachineOp::kStream && bytes_to_boundary(to, kCacheLineBytes) == 0) {
      (stream(to + std::ptrdiff_t{kVector} * kVectorBytes, x.vectors[kVector]), ...);
    } else {
      (store(to + std::ptrdiff_t{kVector} * kVectorBytes, x.vectors[kVector]), ...);
    }
  }

  template <MachineOp kOp, class T>
  [[gnu::always_inline]] static void on_bools(char* bools, Strip& x) {
    constexpr std::ptrdiff_t kCells = kVectorBytes / sizeof(T);
    if constexpr (kOp == MachineOp::kLoadBools) {
      x = {(kIsWide ? load_masks<sizeof(T)>(bools + kVector * kCells)
                    : Vector(splat_of<std::uint8_t>(bools) != 0))...};
    } else if constexpr (kIsWide) {
      constexpr typename IndexesUpTo<kCells>::Type kEachCell;
      (store_masks<sizeof(T)>(bools + kVector * kCells, x.vectors[kVector], kEachCell), ...);
    } else {
      store(bools, std::uint8_t(x.vectors[0][0] & 1));
    }
  }

  template <MachineOp kOp, class Half>
  [[gnu::always_inline]] static void on_halves(const Context& context, Strip& x) {
    if constexpr (kOp == MachineOp::kRound) {
      x = {Half::rounded(x.vectors[kVector])...};
    } else {
      char* const cells = context.template address<std::uint16_t>(context.step->a);
      if constexpr (kOp == MachineOp::kLoad) {
        x = {Half::widened(kIsWide ? load<Halves>(cells + kVector * sizeof(Halves))
                                   : Halves{} + load<std::uint16_t>(cells))...};
      } else if constexpr (kIsWide) {
        (store(cells + kVector * sizeof(Halves), Half::narrowed(x.vectors[kVector])), ...);
      } else {
        store(cells, Half::narrowed(x.vectors[0])[0]);
      }
    }
  }

  template <MachineOp kOp, class T, bool kAIsSplat, bool kBIsSplat>
  [[gnu::always_inline]] static void with_memory(const Context& context, Strip& x) {
    using enum MachineOp;
    char* const a = context.template address<T>(context.step->a);
    if constexpr (kOp == kLoad) {
      x = {Vector(read<T, kAIsSplat>(a, kVector))...};
    } else if constexpr (kOp == kStore || kOp == kStream) {
      store_cells<kOp, T>(a, x);
    } else if constexpr (kOp == kPrefetch) {
      for (int at = 0; kIsWide && at < kVectorsPerStrip * kVectorBytes; at += kCacheLineBytes) {
        prefetch(a, context.step->b.place + at);
      }
    } else if constexpr ((kOp == kShiftLeft || kOp == kShiftRight) && kAIsSplat) {
      // Most ISAs shift narrow cells only by one count for all.
      x = {shifted<kOp, T>(Lanes<T>(x.vectors[kVector]), load<Chunk<sizeof(T)>>(a))...};
    } else if constexpr (kOp < kSelect) {
      x = {combined<kOp, T>(Lanes<T>(x.vectors[kVector]), read<T, kAIsSplat>(a, kVector))...};
    } else {
      const char* const b = context.template address<T>(context.step->b);
      x = {combined<kOp, T>(x.vectors[kVector], read<T, kAIsSplat>(a, kVector),
                            read<T, kBIsSplat>(b, kVector))...};
    }
  }

  template <MachineOp kOp, class T, bool kAIsSplat, bool kBIsSplat>
  [[gnu::always_inline]] static void apply(const Context& context, Strip& x) {
    using enum MachineOp;
    if constexpr (kOp == kCheck) {
      char& found = context.places[context.step->a.place][context.step->b.place];
      found = static_cast<char>(found | take_faults());
    } else if constexpr (kIsHalf<T>) {
      on_halves<kOp, T>(context, x);
    } else if constexpr (kOp == kLoadBools || kOp == kStoreBools) {
      on_bools<kOp, T>(context.template address<char>(context.step->a), x);
    } else if constexpr (kOp >= kNeg && kOp < kAdd) {
      x = {changed<kOp, T>(Lanes<T>(x.vectors[kVector]))...};
    } else {
      with_memory<kOp, T, kAIsSplat, kBIsSplat>(context, x);
    }
  }
};

}  // namespace restride::cpu::RESTRIDE_ISA

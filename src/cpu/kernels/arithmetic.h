#pragma once

#include <type_traits>

#include "cpu/kernels/bfloat.h"
#include "cpu/kernels/machine.h"

// The arithmetic of the machine, on one vector. `T` is the type of a cell.

namespace restride::cpu::RESTRIDE_ISA {

template <class T>
using Cells = typename VectorOf<T, kVectorBytes>::Type;

template <class T>
using Bits = Cells<Chunk<sizeof(T)>>;

template <class T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T>;

/// The cell at the address, in every lane.
template <class T>
[[gnu::always_inline]] inline Cells<T> splat_of(const void* address) {
  // Subtracting zero changes no value, not even -0.0.
  return load<T>(address) - Cells<T>{};
}

template <class T>
inline constexpr auto kSignBit = Chunk<sizeof(T)>(Chunk<sizeof(T)>{1} << (8 * sizeof(T) - 1));

/// AVX-512 widens or narrows a vector's cells in one instruction. Other ISAs shuffle their bytes.
inline constexpr bool kConvertsWidths = kVectorBytes == 64;

// Bools.

/// As many bools as a vector has cells of `kWidth` bytes.
template <int kWidth>
using Bools = typename VectorOf<std::uint8_t, kVectorBytes / kWidth>::Type;

template <int kWidth, int... kByte>
[[gnu::always_inline]] inline Vector spread_bytes(Vector bytes, Indexes<kByte...>) {
  return __builtin_shufflevector(bytes, bytes,
                                 (kByte / kLaneBytes * kLaneBytes + kByte / kWidth)...);
}

/// Any byte but 0 is true.
template <int kWidth>
[[gnu::always_inline]] inline Vector load_masks(const char* bools) {
  constexpr int kCount = kVectorBytes / kWidth;
  if constexpr (kWidth == 1) {
    return Vector(load(bools) != 0);
  } else if constexpr (kCount > kLaneBytes) {
    return Vector(__builtin_convertvector(load<Bools<kWidth>>(bools), Cells<Chunk<kWidth>>) != 0);
  } else if constexpr (kCount == kLaneBytes) {
    return Vector(spread_bytes<kWidth>(load_broadcast(bools), kEachByte) != 0);
  } else {
    return Vector(spread_bytes<kWidth>(Vector(splat_of<Chunk<kCount>>(bools)), kEachByte) != 0);
  }
}

template <int kWidth, int... kCell>
[[gnu::always_inline]] inline void store_masks(char* bools, Vector masks, Indexes<kCell...>) {
  if constexpr (kConvertsWidths) {
    store(bools, __builtin_convertvector(Cells<Chunk<kWidth>>(masks) & 1, Bools<kWidth>));
  } else {
    store(bools, __builtin_shufflevector(masks, masks, (kCell * kWidth)...) & 1);
  }
}

// 16-bit floats, which fill half a vector.

using Words = Cells<std::uint32_t>;

template <int... kCell>
[[gnu::always_inline]] inline Halves upper_halves(Words words, Indexes<kCell...>) {
  if constexpr (kConvertsWidths) return __builtin_convertvector(words >> 16, Halves);
  const auto halves = Cells<std::uint16_t>(words);
  return __builtin_shufflevector(halves, halves, (2 * kCell + 1)...);
}

template <int... kByte>
[[gnu::always_inline]] inline Words as_upper_halves(Halves halves, Indexes<kByte...>) {
  if constexpr (kConvertsWidths) return __builtin_convertvector(halves, Words) << 16;
  // With a copy in each lane, no byte has to leave its lane.
  const Vector copies =
      kLanes > 1 ? load_broadcast(&halves) : Vector(splat_of<std::uint64_t>(&halves));
  return Words(__builtin_shufflevector(
             copies, copies, (kByte / kLaneBytes * kLaneBytes + kByte / 4 * 2 + kByte % 2)...))
         << 16;
}

struct BFloat16 {
  [[gnu::always_inline]] static Vector widened(Halves cells) {
    return Vector(as_upper_halves(cells, kEachByte));
  }
  /// The cells have been rounded already.
  [[gnu::always_inline]] static Halves narrowed(Vector cells) {
    return upper_halves(Words(cells), IndexesUpTo<kVectorBytes / 4>::Type());
  }
  [[gnu::always_inline]] static Vector rounded(Vector cells) {
    return Vector(rounded_to_bfloat<Cells<std::int32_t>>(Words(cells)) << 16);
  }
  /// The lower half of a NaN is zero here, so rounding cannot carry out of it.
  [[gnu::always_inline]] static Vector rounded_result(Vector cells) {
    const auto bits = Words(cells);
    return Vector((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
  }
};

struct Float16 {
  [[gnu::always_inline]] static Vector widened(Halves cells) { return floats_of_halves(cells); }
  [[gnu::always_inline]] static Halves narrowed(Vector cells) { return halves_of_floats(cells); }
  [[gnu::always_inline]] static Vector rounded(Vector cells) { return widened(narrowed(cells)); }
};

// Comparisons.

template <class T>
[[gnu::always_inline]] inline Vector less(Cells<T> a, Cells<T> b) {
  if constexpr (kIsFloat<T>)
    return Vector(quietly_less(a, b));
  else
    return Vector(a < b);
}

template <class T>
[[gnu::always_inline]] inline Vector less_equal(Cells<T> a, Cells<T> b) {
  if constexpr (kIsFloat<T>)
    return Vector(quietly_less_equal(a, b));
  else
    return Vector(a <= b);
}

[[gnu::always_inline]] inline Vector selected(Vector masks, Vector a, Vector b) {
  return Cells<std::int8_t>(masks) < 0 ? a : b;
}

/// `Count` is a vector, or one cell that stands for all.
template <MachineOp kOp, class T, class Count>
[[gnu::always_inline]] inline Vector shifted(Cells<T> x, Count count) {
  constexpr Chunk<sizeof(T)> kLast = 8 * sizeof(T) - 1;
  const auto is_inside = count <= kLast;
  if constexpr (kOp == MachineOp::kShiftRight && std::is_signed_v<T>) {
    using Signed = std::conditional_t<sizeof(Count) == sizeof(T), T, Cells<T>>;
    return Vector(x >> Signed(is_inside ? count : kLast));
  } else {
    const auto inside = Count(count & kLast);
    const Bits<T> bits = kOp == MachineOp::kShiftLeft ? Bits<T>(x) << inside : Bits<T>(x) >> inside;
    return Vector(is_inside ? bits : Bits<T>{});
  }
}

/// Integers that wrap come as unsigned ones.
template <MachineOp kOp, class T>
[[gnu::always_inline]] inline Vector combined(Cells<T> x, Cells<T> y) {
  using enum MachineOp;
  if constexpr (kOp == kAdd) return Vector(x + y);
  if constexpr (kOp == kSubtract) return Vector(x - y);
  if constexpr (kOp == kSubtractFrom) return Vector(y - x);
  if constexpr (kOp == kMultiply) return Vector(x * y);
  if constexpr (kOp == kDivide) return Vector(x / y);
  if constexpr (kOp == kDivideInto) return Vector(y / x);
  if constexpr (kOp == kAnd) return Vector(x & y);
  if constexpr (kOp == kOr) return Vector(x | y);
  if constexpr (kOp == kXor) return Vector(x ^ y);
  if constexpr (kOp == kShiftLeft || kOp == kShiftRight) return shifted<kOp, T>(x, Bits<T>(y));
  if constexpr (kOp == kEqual) return Vector(x == y);
  if constexpr (kOp == kNotEqual) return Vector(x != y);
  if constexpr (kOp == kLess) return less<T>(x, y);
  if constexpr (kOp == kLessEqual) return less_equal<T>(x, y);
  if constexpr (kOp == kGreater) return less<T>(y, x);
  if constexpr (kOp == kGreaterEqual) return less_equal<T>(y, x);
  if constexpr ((kOp == kMinimum || kOp == kMaximum) && kIsFloat<T>) {
    // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
    const Vector keeps_x = (kOp == kMinimum ? less<T>(x, y) : less<T>(y, x)) | Vector(x != x);
    return selected(keeps_x, Vector(x), Vector(y));
  } else if constexpr (kOp == kMinimum) {
    return Vector(x < y ? x : y);
  } else if constexpr (kOp == kMaximum) {
    return Vector(x > y ? x : y);
  }
}

template <MachineOp kOp, class T>
[[gnu::always_inline]] inline Vector combined(Vector x, Cells<T> a, Cells<T> b) {
  using enum MachineOp;
  if constexpr (kOp == kSelect) return selected(x, Vector(a), Vector(b));
  if constexpr (kOp == kAddProduct) return Vector(Cells<T>(x) + a * b);
  if constexpr (kOp == kSubtractProduct) return Vector(Cells<T>(x) - a * b);
}

template <MachineOp kOp, class T>
[[gnu::always_inline]] inline Vector changed(Cells<T> x) {
  using enum MachineOp;
  if constexpr (kOp == kNeg)
    return kIsFloat<T> ? Vector(Bits<T>(x) ^ kSignBit<T>) : Vector(-Bits<T>(x));
  if constexpr (kOp == kAbs && kIsFloat<T>) return Vector(Bits<T>(x) & ~kSignBit<T>);
  if constexpr (kOp == kAbs && !kIsFloat<T>) return Vector(x < 0 ? -Bits<T>(x) : Bits<T>(x));
  if constexpr (kOp == kSqrt) return Vector(square_roots(x));
  if constexpr (kOp == kNot) return ~Vector(x);
  if constexpr (kOp == kSquare) return Vector(x * x);
  if constexpr (kOp == kIsNonzero) return Vector(x != 0);
  if constexpr (kOp == kMaskToNumber) return Vector(x) & Vector(Cells<T>{} + 1);
  if constexpr (kOp == kIntegerToFloat) return Vector(__builtin_convertvector(x, Cells<float>));
}

}  // namespace restride::cpu::RESTRIDE_ISA

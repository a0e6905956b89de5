#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "ascend_model/api/rounding.h"
#include "ascend_model/api/vector_instruction.h"

namespace ascend_model {

/// A set of rounding modes, with the bit of each at its number.
using Modes = std::uint32_t;

inline constexpr Modes kModeNone = 0b1, kFiveModes = 0b111110, kModeOdd = 0b1000000;

/// The modes in which `chip` casts between two types: none, if it lacks the pair.
constexpr Modes cast_modes(Chip chip, Dtypes from, Dtypes to) {
  struct Row {
    Dtypes from;
    Dtypes to;
    Modes modes;
    Chip since = Chip::kA2;
  };
  constexpr Row kRows[] = {
      {kI8 | kU8, kF16, kModeNone},
      {kI16 | kF16 | kBf16, kF32, kModeNone},
      {kI32, kI16 | kI64, kModeNone},
      {kI64, kI32, kModeNone},
      {kF16, kI8 | kU8, kFiveModes | kModeNone},
      {kI16, kF16, kFiveModes | kModeNone},
      {kI32, kF32, kFiveModes | kModeNone},
      {kF32, kF16, kFiveModes | kModeNone | kModeOdd},
      {kF16, kI16 | kI32, kFiveModes},
      {kBf16, kI32, kFiveModes},
      {kF32, kI16 | kI32 | kI64 | kBf16 | kF32, kFiveModes},
      {kI64, kF32, kFiveModes},
      {kI32, kF16, kFiveModes | kModeNone | kModeOdd},
      {kI8, kI16 | kI32, kModeNone, Chip::k950},
      {kU8, kU16 | kU32, kModeNone, Chip::k950},
      {kI16, kU8 | kI32 | kU32, kModeNone, Chip::k950},
      {kU16, kU8 | kU32, kModeNone, Chip::k950},
      {kI32, kU8 | kU16, kModeNone, Chip::k950},
      {kU32, kU8 | kI16 | kU16, kModeNone, Chip::k950},
      {kF16, kBf16, kFiveModes, Chip::k950},
      {kBf16, kF16, kFiveModes, Chip::k950},
  };
  for (const Row& row : kRows) {
    if ((row.from & from) != 0 && (row.to & to) != 0 && row.since <= chip) return row.modes;
  }
  return 0;
}

inline double round_to_whole(double value, AscendC::RoundMode mode) {
  switch (mode) {
    case AscendC::RoundMode::CAST_FLOOR: return std::floor(value);
    case AscendC::RoundMode::CAST_CEIL: return std::ceil(value);
    case AscendC::RoundMode::CAST_ROUND: return std::round(value);
    case AscendC::RoundMode::CAST_TRUNC: return std::trunc(value);
    default: return std::nearbyint(value);
  }
}

/// A double that any narrower float rounds as it would `value` itself.
template <class T>
double widen(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    const bool negative = std::cmp_less(value, 0);
    const std::uint64_t size = negative ? -static_cast<std::uint64_t>(value) : value;
    if (size >> 53 != 0) {
      const auto odd = shift_and_round(size, 11, negative, AscendC::RoundMode::CAST_ODD);
      return static_cast<double>(odd) * (negative ? -2048 : 2048);
    }
  }
  return static_cast<double>(value);
}

template <class D, class S>
D convert(S value, AscendC::RoundMode mode) {
  using Limits = std::numeric_limits<D>;
  if constexpr (std::is_integral_v<D> && std::is_integral_v<S>) {
    if (std::cmp_less(+value, +Limits::min())) return Limits::min();
    return std::cmp_greater(+value, +Limits::max()) ? Limits::max() : static_cast<D>(value);
  } else if constexpr (std::is_integral_v<D>) {
    const double whole = round_to_whole(value, mode);
    if (std::isnan(whole)) return 0;
    if (whole <= static_cast<double>(Limits::min())) return Limits::min();
    return whole >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<D>(whole);
  } else if constexpr (std::is_same_v<D, float> && std::is_same_v<S, float>) {
    return static_cast<float>(round_to_whole(value, mode));
  } else if constexpr (std::is_same_v<D, float>) {
    return std::bit_cast<float>(FloatFormat<8, 23>::encode(widen(value), mode));
  } else {
    return std::bit_cast<D>(static_cast<std::uint16_t>(D::Format::encode(widen(value), mode)));
  }
}

}  // namespace ascend_model

namespace AscendC {

/// The factor of casts from int32 to half.
inline void SetDeqScale(half scale) { ascend_model::Core::current().dequantize_scale = scale; }

template <class D, class S>
void Cast(const LocalTensor<D>& dst, const LocalTensor<S>& src, RoundMode mode, std::uint32_t count,
          ascend_model::Site site = ascend_model::Site::here()) {
  using namespace ascend_model;
  constexpr const char* kModeNames[] = {"NONE",  "RINT",  "FLOOR", "CEIL",
                                        "ROUND", "TRUNC", "ODD",   "HYBRID"};
  VectorInstruction instruction("Cast", count, site);
  const int mode_number = static_cast<int>(mode) % 8;
  if ((cast_modes(instruction.chip(), dtype_of<S>(), dtype_of<D>()) >> mode_number & 1) == 0) {
    instruction.raise(
        Rule::kDtype,
        text("does not take ", dtype_name(dtype_of<S>()), " to ", dtype_name(dtype_of<D>()),
             " with CAST_", kModeNames[mode_number], " on ", name_of(instruction.chip())));
  }
  if constexpr (dtype_of<S>() == kI32 && dtype_of<D>() == kF16) {
    const double scale = instruction.core().dequantize_scale;
    instruction.map(dst, [scale](S value) { return half(value * scale); }, src);
  } else if constexpr (kIsNumber<S> && kIsNumber<D>) {
    instruction.map(dst, [mode](S value) { return ascend_model::convert<D>(value, mode); }, src);
  }
}

}  // namespace AscendC

#pragma once

#include <cstdint>
#include <type_traits>

#include "ascend_model/api/rounding.h"

// A namespace without functions, so that a kernel's own calls on these types find none of ours.
namespace ascend_model::types {

/// A 2-byte float that converts to and from the arithmetic types, and computes as a float.
template <int kExponentBits>
struct ShortFloat {
  using Format = FloatFormat<kExponentBits, 15 - kExponentBits>;

  ShortFloat() = default;

  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr ShortFloat(T value)
      : bits(static_cast<std::uint16_t>(
            Format::encode(static_cast<double>(value), AscendC::RoundMode::CAST_RINT))) {}

  template <int kOtherBits>
  constexpr explicit ShortFloat(ShortFloat<kOtherBits> other) : ShortFloat(float{other}) {}

  constexpr operator float() const { return static_cast<float>(Format::decode(bits)); }

  constexpr ShortFloat& operator+=(float other) { return *this = *this + other; }
  constexpr ShortFloat& operator-=(float other) { return *this = *this - other; }
  constexpr ShortFloat& operator*=(float other) { return *this = *this * other; }
  constexpr ShortFloat& operator/=(float other) { return *this = *this / other; }

  std::uint16_t bits;
};

/// Two 4-bit floats. They are only ever moved, so the number given is their bits.
template <int kExponentBits>
struct Float4Pair {
  Float4Pair() = default;
  constexpr Float4Pair(int bits) : bits(static_cast<std::uint8_t>(bits)) {}

  std::uint8_t bits;
};

}  // namespace ascend_model::types

using half = ascend_model::types::ShortFloat<5>;
using bfloat16_t = ascend_model::types::ShortFloat<8>;
using fp4x2_e2m1_t = ascend_model::types::Float4Pair<2>;
using fp4x2_e1m2_t = ascend_model::types::Float4Pair<1>;

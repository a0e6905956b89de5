#pragma once

#include <bit>
#include <cstdint>

#include "core/cell_ops.h"

// A GPU has no integer divider, so the kernels multiply by a reciprocal instead.

namespace restride::cuda {

/// Divides numbers up to 2^31.
struct Divisor {
  /// The most that of_small() takes, and the most that its result can divide.
  static constexpr std::uint32_t kMaxSmall = 1 << 15;
  static constexpr std::uint32_t kMaxSmallDividend = kMaxSmall / 4 * 7;

  friend bool operator==(Divisor, Divisor) = default;

  /// `value` is from 1 to 2^31.
  static Divisor of(std::int64_t value) {
    const auto divisor = static_cast<std::uint32_t>(value);
    const std::uint32_t shift = 31 + std::bit_width(divisor - 1);
    const std::uint64_t multiplier = ((std::uint64_t{1} << shift) - 1) / divisor + 1;
    return {divisor, static_cast<std::uint32_t>(multiplier), shift};
  }

  /// For a divisor that only the kernel knows.
  RESTRIDE_HOST_DEVICE static Divisor of_small(std::uint32_t value) {
#ifdef __CUDA_ARCH__
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(static_cast<float>(value)));
#else
    const float reciprocal = 1.0F / static_cast<float>(value);
#endif
    return of_reciprocal(value, reciprocal);
  }

  /// The multiplier is a little over 2^31 / value, even if `reciprocal` is a few ulps too low.
  RESTRIDE_HOST_DEVICE static Divisor of_reciprocal(std::uint32_t value, float reciprocal) {
    return {value, static_cast<std::uint32_t>(0x1.00001p31F * reciprocal) + 1, 31};
  }

  RESTRIDE_HOST_DEVICE std::uint32_t quotient(std::uint32_t x) const {
    return static_cast<std::uint32_t>(std::uint64_t{x} * multiplier >> shift);
  }

  RESTRIDE_HOST_DEVICE std::uint32_t remainder(std::uint32_t x) const {
    return x - quotient(x) * value;
  }

  std::uint32_t value;
  std::uint32_t multiplier;
  std::uint32_t shift;
};

/// Divides any 64-bit number, at several times the cost.
struct WideDivisor {
  static WideDivisor of(std::uint64_t value) { return {value, ~std::uint64_t{0} / value}; }

  /// The product with the reciprocal is the quotient or one less.
  RESTRIDE_HOST_DEVICE std::uint64_t quotient(std::uint64_t x) const {
#ifdef __CUDA_ARCH__
    const std::uint64_t estimate = __umul64hi(x, reciprocal);
#else
    const auto estimate = static_cast<std::uint64_t>(__uint128_t{x} * reciprocal >> 64);
#endif
    return estimate + (x - estimate * value >= value);
  }

  RESTRIDE_HOST_DEVICE std::uint64_t remainder(std::uint64_t x) const {
    return x - quotient(x) * value;
  }

  std::uint64_t value;
  std::uint64_t reciprocal;
};

}  // namespace restride::cuda

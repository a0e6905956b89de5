#pragma once

#include <cstdint>
#include <cstring>

#include "core/dtype_traits.h"

// The floats of 16 bits and fewer, to and from the machine's own. Results follow NumPy for float16
// and ml_dtypes for the others.

namespace restride {

/// std::bit_cast, which device code cannot call.
template <class To, class From>
RESTRIDE_HOST_DEVICE inline To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

struct Minifloat {
  enum Specials {
    kIeee,    ///< The top exponent holds the infinities and NaNs.
    kFn,      ///< No infinities; all ones is NaN.
    kFnuz,    ///< No infinities; the pattern of -0 is NaN.
    kFinite,  ///< Neither; too large a value saturates.
  };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  RESTRIDE_HOST_DEVICE constexpr std::uint32_t sign() const {
    return 1U << (exponent_bits + mantissa_bits);
  }

  RESTRIDE_HOST_DEVICE constexpr std::uint32_t max_finite() const {
    if (specials == kIeee) return sign() - (1U << mantissa_bits) - 1;
    return sign() - (specials == kFn ? 2 : 1);
  }
};

/// For every float of 16 bits or fewer but e8m0, which has neither sign nor mantissa.
RESTRIDE_HOST_DEVICE constexpr Minifloat minifloat_of(DType::Kind kind) {
  switch (kind) {
    case DType::kFloat16: return {5, 10, 15, Minifloat::kIeee};
    case DType::kBFloat16: return {8, 7, 127, Minifloat::kIeee};
    case DType::kFloat8E4M3Fn: return {4, 3, 7, Minifloat::kFn};
    case DType::kFloat8E4M3Fnuz: return {4, 3, 8, Minifloat::kFnuz};
    case DType::kFloat8E5M2: return {5, 2, 15, Minifloat::kIeee};
    case DType::kFloat8E5M2Fnuz: return {5, 2, 16, Minifloat::kFnuz};
    case DType::kFloat8E4M3: return {4, 3, 7, Minifloat::kIeee};
    case DType::kFloat8E3M4: return {3, 4, 3, Minifloat::kIeee};
    case DType::kFloat8E4M3B11Fnuz: return {4, 3, 11, Minifloat::kFnuz};
    case DType::kFloat6E2M3Fn: return {2, 3, 1, Minifloat::kFinite};
    case DType::kFloat6E3M2Fn: return {3, 2, 3, Minifloat::kFinite};
    default: return {2, 1, 1, Minifloat::kFinite};
  }
}

/// Exact. Not for bfloat16, which is the top half of a float.
RESTRIDE_HOST_DEVICE inline float decode(Minifloat format, std::uint32_t code) {
  const std::uint32_t sign = (code & format.sign()) != 0 ? 0x80000000U : 0;
  const std::uint32_t magnitude = code & (format.sign() - 1);
  const int shift = 23 - format.mantissa_bits;
  if (format.specials == Minifloat::kFnuz && code == format.sign()) {
    return bits_as<float>(0xffc00000U);
  }
  if (magnitude > format.max_finite()) {
    // Only float16 keeps a NaN's payload.
    const bool quiet = format.mantissa_bits < 10 &&
                       (format.specials == Minifloat::kFn || magnitude > format.max_finite() + 1);
    return bits_as<float>(sign | (quiet ? 0x7fc00000U : 0x7f800000U | magnitude << shift));
  }
  if (magnitude >> format.mantissa_bits != 0) {
    return bits_as<float>(sign | ((magnitude << shift) + ((127 - format.bias) << 23)));
  }
  const auto unit = bits_as<float>((128 - format.bias - format.mantissa_bits) << 23);
  return bits_as<float>(sign | bits_as<std::uint32_t>(static_cast<float>(magnitude) * unit));
}

/// Rounds the double whose bits are given to nearest even.
RESTRIDE_HOST_DEVICE inline std::uint32_t encode(Minifloat format, std::uint64_t bits) {
  constexpr std::uint64_t kHiddenBit = std::uint64_t{1} << 52;
  const std::uint32_t sign = bits >> 63 != 0 ? format.sign() : 0;
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  const std::uint64_t fraction = bits & (kHiddenBit - 1);
  const std::uint32_t overflow = format.max_finite() + 1;
  if (exponent == 1024 && fraction != 0) {
    if (format.specials == Minifloat::kFn) return sign | overflow;
    if (format.specials == Minifloat::kFnuz) return format.sign();
    if (format.specials == Minifloat::kFinite) return sign ^ format.sign();
    if (format.mantissa_bits < 10) return sign | overflow | 1U << (format.mantissa_bits - 1);
    const auto payload = static_cast<std::uint32_t>(fraction >> 42);
    return sign | overflow | (payload == 0 ? 1 : payload);
  }

  const int biased = exponent + format.bias;
  const int shift = 52 - format.mantissa_bits + (biased < 1 ? 1 - biased : 0);
  std::uint32_t code = 0;
  if (shift < 55) {
    const std::uint64_t mantissa = kHiddenBit | fraction;
    const std::uint64_t just_under_half = (std::uint64_t{1} << (shift - 1)) - 1;
    code =
        static_cast<std::uint32_t>((mantissa + just_under_half + (mantissa >> shift & 1)) >> shift);
    if (biased > 1) code += static_cast<std::uint32_t>(biased - 1) << format.mantissa_bits;
  }
  // The code after the largest finite one is infinity or NaN, whichever the format has.
  if (code >= overflow) code = format.specials == Minifloat::kFinite ? overflow - 1 : overflow;
  return code == 0 && format.specials == Minifloat::kFnuz ? 0 : sign | code;
}

/// The bits of the same value as a double. Unlike the machine's cast, it leaves a NaN signalling.
RESTRIDE_HOST_DEVICE inline std::uint64_t widened_bits(float value) {
  const std::uint64_t bits = bits_as<std::uint32_t>(value);
  if ((bits & 0x7fffffff) <= 0x7f800000) return bits_as<std::uint64_t>(static_cast<double>(value));
  return bits >> 31 << 63 | std::uint64_t{0x7ff} << 52 | (bits & 0x7fffff) << 29;
}

RESTRIDE_HOST_DEVICE inline float decode_e8m0(std::uint32_t code) {
  if (code == 0xff) return bits_as<float>(0x7fc00000U);
  return bits_as<float>(code == 0 ? 0x00400000U : code << 23);
}

/// What is not positive and finite gives NaN.
RESTRIDE_HOST_DEVICE inline std::uint32_t encode_e8m0(float value) {
  const auto bits = bits_as<std::uint32_t>(value);
  if (bits == 0 || bits >= 0x7f800000) return 0xff;
  return bits <= 0x00400000 ? 0 : (bits + 0x00400000) >> 23;
}

}  // namespace restride

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace AscendC {

enum class RoundMode : std::uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  CAST_HYBRID,
};

}  // namespace AscendC

namespace ascend_model {

/// `magnitude` without its low `shift` bits (1 to 63), rounded.
constexpr std::uint64_t shift_and_round(std::uint64_t magnitude, int shift, bool negative,
                                        AscendC::RoundMode mode) {
  using enum AscendC::RoundMode;
  const std::uint64_t kept = magnitude >> shift;
  const std::uint64_t rest = magnitude - (kept << shift);
  const std::uint64_t half = std::uint64_t{1} << (shift - 1);
  if (rest == 0) return kept;
  switch (mode) {
    case CAST_FLOOR: return kept + negative;
    case CAST_CEIL: return kept + !negative;
    case CAST_ROUND: return kept + (rest >= half);
    case CAST_TRUNC: return kept;
    case CAST_ODD: return kept | 1;
    default: return kept + (rest > half || (rest == half && kept % 2 == 1));
  }
}

/// An IEEE 754 binary format that is narrower than a double.
template <int kExponentBits, int kFractionBits>
struct FloatFormat {
  /// Every NaN becomes the same one, because the device promises neither its sign nor its payload.
  static constexpr std::uint32_t encode(double value, AscendC::RoundMode mode) {
    if (value != value) return kSign - 1;  // NOLINT(misc-redundant-expression)
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const bool negative = bits >> 63 != 0;
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
    const std::uint64_t hidden_bit = std::uint64_t{1} << 52;
    const std::uint64_t significand = bits % hidden_bit + (exponent > -1023 ? hidden_bit : 0);
    const int shift = std::min(52 - kFractionBits + std::max(1 - kBias - exponent, 0), 63);
    // The hidden bit, and a carry out of the fraction, each add one to the exponent field.
    const std::uint64_t exponent_field = std::max(exponent + kBias - 1, 0);
    const std::uint64_t magnitude =
        (exponent_field << kFractionBits) + shift_and_round(significand, shift, negative, mode);
    return (negative ? kSign : 0) |
           static_cast<std::uint32_t>(std::min<std::uint64_t>(magnitude, kInfinity));
  }

  static constexpr double decode(std::uint32_t bits) {
    const std::uint64_t magnitude = bits & (kSign - 1);
    const std::uint64_t in_place = magnitude << (52 - kFractionBits);
    // Scaling by 2^(1023 - kBias) corrects the bias, and normalises subnormals on the way.
    const double value = magnitude >= kInfinity
                             ? std::bit_cast<double>(in_place | std::uint64_t{0x7ff} << 52)
                             : std::bit_cast<double>(in_place) *
                                   std::bit_cast<double>(std::uint64_t{2046 - kBias} << 52);
    return (bits & kSign) != 0 ? -value : value;
  }

 private:
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr std::uint32_t kSign = std::uint32_t{1} << (kExponentBits + kFractionBits);
  static constexpr std::uint32_t kInfinity = kSign - (std::uint32_t{1} << kFractionBits);
};

}  // namespace ascend_model

#pragma once

#include "cpu/kernels/families.h"

// Rounding to bfloat16, for one cell or for a vector of them.

namespace restride::cpu::RESTRIDE_ISA {

inline constexpr std::uint32_t kFloatInfinity = 0x7f800000;
inline constexpr std::uint32_t kFloatQuietBit = 0x00400000;

/// Takes the bits of a float32, and returns those of the bfloat16 in their lower half. `Signed` is
/// the signed type of `Bits`.
template <class Signed, class Bits>
[[gnu::always_inline]] inline Bits rounded_to_bfloat(Bits bits) {
  const Bits rounded = bits + 0x7fff + (bits >> 16 & 1);
  const Bits nan = (bits & 0x80000000) | kFloatInfinity | kFloatQuietBit;
  return (Signed(bits & 0x7fffffff) > std::int32_t{kFloatInfinity} ? nan : rounded) >> 16;
}

}  // namespace restride::cpu::RESTRIDE_ISA

#pragma once

#include <cstdint>

#define RESTRIDE_ISA portable

// No intrinsics: whatever the compiler makes of 16-byte vectors on its default target.

namespace restride::cpu::portable {

inline constexpr int kVectorBytes = 16;
using Vector = std::uint8_t __attribute__((vector_size(kVectorBytes)));

inline constexpr bool kHasLookup = false;

inline Vector load_broadcast(const void* address) {
  Vector value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

inline Vector load_lanes(const void* first, const void* /*second*/) {
  return load_broadcast(first);
}

template <int kLane>
void store_lane(void* address, Vector value) {
  __builtin_memcpy(address, &value, sizeof value);
}

Vector look_up(Vector table, Vector indexes);

inline void stream(void* address, Vector value) { __builtin_memcpy(address, &value, sizeof value); }

inline void end_streaming() {}

inline void end_vectors() {}

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Halves = std::uint16_t __attribute__((vector_size(kVectorBytes / 2)));

inline Vector widen_floats(const void* src) {
  float floats[2];
  __builtin_memcpy(floats, src, sizeof floats);
  return Vector(Doubles{floats[0], floats[1]});
}

inline bool widen_halves(void* /*dst*/, Vector /*cells*/) { return false; }

inline bool narrow_to_halves(void* /*dst*/, Vector /*cells*/) { return false; }

template <class Cells>
auto quietly_less(Cells a, Cells b) {
  return a < b;
}

template <class Cells>
auto quietly_less_equal(Cells a, Cells b) {
  return a <= b;
}

inline Floats square_roots(Floats x) {
  return Floats{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

inline Doubles square_roots(Doubles x) { return Doubles{__builtin_sqrt(x[0]), __builtin_sqrt(x[1])}; }

inline Vector floats_of_halves(Halves halves) {
  using Bits = std::int32_t __attribute__((vector_size(kVectorBytes)));
  const Bits bits = __builtin_convertvector(halves, Bits);
  const Bits size = bits & 0x7fff;
  const auto subnormal = Bits(__builtin_convertvector(size, Floats) * 0x1p-24F);
  const Bits normal = (size << 13) + ((size < 0x7c00 ? 112 : 224) << 23);
  return Vector((size < 0x400 ? subnormal : normal) | (bits > 0x7fff ? INT32_MIN : 0));
}

inline Halves halves_of_floats(Vector floats) {
  using Bits = std::int32_t __attribute__((vector_size(kVectorBytes)));
  constexpr std::int32_t kInfinity = 0x7f800000;
  constexpr std::int32_t kLeastNormal = 113 << 23;
  const auto bits = Bits(floats);
  const Bits size = bits & INT32_MAX;
  const Bits finite = size < kInfinity ? size : 0;
  // The last bit of 0.5 is worth the least float16, so this sum rounds a subnormal one.
  const Bits subnormal = Bits(Floats(finite) + 0.5F) & 0x7ff;
  const Bits rounded = finite + 0xfff + (finite >> 13 & 1);
  // This product overflows just where float16 does, and so raises that fault.
  const auto scaled = Bits(Floats(rounded & ~0x1fff) * 0x1p112F);
  const Bits normal = scaled == kInfinity ? 0x7c00 : (rounded >> 13) - (112 << 10);
  const Bits special = size > kInfinity ? 0x7e00 | (size >> 13 & 0x3ff) : 0x7c00;
  const Bits half = size >= kInfinity ? special : size < kLeastNormal ? subnormal : normal;
  return __builtin_convertvector(half | (bits >> 16 & 0x8000), Halves);
}

}  // namespace restride::cpu::portable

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

inline Vector widen_floats(const void* src) {
  using Doubles = double __attribute__((vector_size(kVectorBytes)));
  float floats[2];
  __builtin_memcpy(floats, src, sizeof floats);
  return Vector(Doubles{floats[0], floats[1]});
}

inline bool widen_halves(void* /*dst*/, Vector /*cells*/) { return false; }

inline bool narrow_to_halves(void* /*dst*/, Vector /*cells*/) { return false; }

}  // namespace restride::cpu::portable

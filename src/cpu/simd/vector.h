#pragma once

#include <cstdint>

// The vector type of the ISA that this file is being compiled for, in that ISA's namespace. Each
// ISA's header supplies the few operations that the compilers' vector extensions do badly:
//
//   kVectorBytes, Vector   16 or 32 bytes, in lanes of 16
//   kHasLookup             whether look_up() exists and is fast
//   load_lanes(p, q)       lane 0 from p, and lane 1, if there is one, from q
//   load_broadcast(p)      every lane from p
//   store_lane<i>(p, v)    lane i to p
//   look_up(v, indexes)    within each lane; an index of 0x80 gives 0
//   stream(p, v)           a store that bypasses the caches; p is aligned
//   end_streaming()        orders those stores before later ones
//   kHalfBatch, widen_halves(), narrow_to_halves()
//                          convert that many float16, or return false if any is NaN

#if defined(RESTRIDE_ISA_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(RESTRIDE_ISA_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/portable.h"
#endif

namespace restride::cpu::RESTRIDE_ISA {

template <class T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

/// `kBytes` bytes in one register.
template <int kBytes>
struct ChunkOf : VectorOf<std::uint8_t, kBytes> {};
template <>
struct ChunkOf<1> {
  using Type = std::uint8_t;
};
template <>
struct ChunkOf<2> {
  using Type = std::uint16_t;
};
template <>
struct ChunkOf<4> {
  using Type = std::uint32_t;
};
template <>
struct ChunkOf<8> {
  using Type = std::uint64_t;
};
template <int kBytes>
using Chunk = typename ChunkOf<kBytes>::Type;

template <class T = Vector>
[[gnu::always_inline]] inline T load(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store(void* address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

/// The address may lie outside any object.
[[gnu::always_inline]] inline void prefetch(const void* base, std::int64_t offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + offset;
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// The bytes from `address` up to the next multiple of `alignment`.
inline std::int64_t bytes_to_boundary(const void* address, std::int64_t alignment) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(address)) & (alignment - 1);
}

inline std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }

}  // namespace restride::cpu::RESTRIDE_ISA

#pragma once

#include <cstdint>

// The vector type of the ISA that this file is being compiled for, in that ISA's namespace. Each
// ISA's header supplies the few operations that the compilers' vector extensions do badly:
//
//   kVectorBytes, Vector   16, 32 or 64 bytes, in lanes of 16
//   kHasLookup             whether look_up() exists and is fast
//   load_lanes(p, q)       lane 0 from p, and lane 1, if there is one, from q
//   load_broadcast(p)      every lane from p
//   store_lane<i>(p, v)    lane i to p
//   look_up(v, indexes)    within each lane; an index of 0x80 gives 0
//   stream(p, v)           a store that bypasses the caches; p is aligned
//   end_streaming()        orders those stores before later ones
//   end_vectors()          must follow calls that pass vectors, or scalar code after them is slow
//   widen_floats(p)        half a vector of float32 from p, as float64
//   widen_halves(p, v), narrow_to_halves(p, v)
//                          store v's float16 as float32, or the reverse; false if that failed,
//                          which it does for a NaN
//   Floats, Doubles, Halves
//                          a vector of float32, one of float64, and half a vector of 16-bit cells
//   floats_of_halves(v), halves_of_floats(v)
//                          the same conversions in registers, where a NaN stays some NaN
//   quietly_less(a, b), quietly_less_equal(a, b)
//                          comparisons that raise no fault for a NaN, if the ISA has those
//   square_roots(v)

#if defined(RESTRIDE_ISA_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(RESTRIDE_ISA_VBMI)
#include "cpu/simd/vbmi.h"
#elif defined(RESTRIDE_ISA_AVX2)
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

/// The same bytes as integers of 64 bits, or as one narrower integer.
template <int kBytes, bool kIsVector = (kBytes > 8)>
struct WordsOf : ChunkOf<kBytes> {};
template <int kBytes>
struct WordsOf<kBytes, true> : VectorOf<std::uint64_t, kBytes> {};

template <int... kValues>
struct Indexes {};

template <int kCount, int... kValues>
struct IndexesUpTo : IndexesUpTo<kCount - 1, kCount - 1, kValues...> {};
template <int... kValues>
struct IndexesUpTo<0, kValues...> {
  using Type = Indexes<kValues...>;
};

/// The numbers of a vector's bytes, from which the patterns of constant shuffles are computed.
inline constexpr IndexesUpTo<kVectorBytes>::Type kEachByte;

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

/// Adds a step to a pointer, and hides the sum from the compiler. In an unrolled loop that would
/// otherwise keep each multiple of the step in a register, and run out of them.
template <class Char>
[[gnu::always_inline]] inline void advance(Char*& pointer, std::int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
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

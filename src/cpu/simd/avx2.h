#pragma once

#include <immintrin.h>

#include <cstdint>

// vbmi.h takes all of this into a namespace of its own.
#ifndef RESTRIDE_ISA
#define RESTRIDE_ISA avx2
#endif

namespace restride::cpu::RESTRIDE_ISA {

inline constexpr int kVectorBytes = 32;
using Vector = std::uint8_t __attribute__((vector_size(kVectorBytes)));

inline constexpr bool kHasLookup = true;

inline Vector load_lanes(const void* first, const void* second) {
  return Vector(_mm256_loadu2_m128i(static_cast<const __m128i_u*>(second),
                                    static_cast<const __m128i_u*>(first)));
}

inline Vector load_broadcast(const void* address) {
  return Vector(
      _mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i_u*>(address))));
}

template <int kLane>
void store_lane(void* address, Vector value) {
  _mm_storeu_si128(static_cast<__m128i_u*>(address),
                   _mm256_extracti128_si256(__m256i(value), kLane));
}

inline Vector look_up(Vector table, Vector indexes) {
  return Vector(_mm256_shuffle_epi8(__m256i(table), __m256i(indexes)));
}

inline void stream(void* address, Vector value) {
  _mm256_stream_si256(static_cast<__m256i*>(address), __m256i(value));
}

inline void end_streaming() { _mm_sfence(); }

inline void end_vectors() { _mm256_zeroupper(); }

inline Vector widen_floats(const void* src) {
  return Vector(_mm256_cvtps_pd(__m128(_mm_loadu_si128(static_cast<const __m128i_u*>(src)))));
}

inline bool widen_halves(void* dst, Vector halves) {
  const __m256 low = _mm256_cvtph_ps(_mm256_castsi256_si128(__m256i(halves)));
  const __m256 high = _mm256_cvtph_ps(_mm256_extracti128_si256(__m256i(halves), 1));
  _mm256_storeu_si256(static_cast<__m256i_u*>(dst), __m256i(low));
  _mm256_storeu_si256(static_cast<__m256i_u*>(dst) + 1, __m256i(high));
  return __builtin_expect(_mm256_movemask_ps(_mm256_cmp_ps(low, high, _CMP_UNORD_Q)), 0) == 0;
}

inline bool narrow_to_halves(void* dst, Vector cells) {
  const auto floats = __m256(cells);
  _mm_storeu_si128(static_cast<__m128i_u*>(dst),
                   _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  return __builtin_expect(_mm256_movemask_ps(_mm256_cmp_ps(floats, floats, _CMP_UNORD_Q)), 0) == 0;
}

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Halves = std::uint16_t __attribute__((vector_size(kVectorBytes / 2)));

inline Floats quietly_less(Floats a, Floats b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
inline Doubles quietly_less(Doubles a, Doubles b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
inline Floats quietly_less_equal(Floats a, Floats b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
inline Doubles quietly_less_equal(Doubles a, Doubles b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }

inline Floats square_roots(Floats x) { return _mm256_sqrt_ps(x); }
inline Doubles square_roots(Doubles x) { return _mm256_sqrt_pd(x); }

inline Vector floats_of_halves(Halves halves) { return Vector(_mm256_cvtph_ps(__m128i(halves))); }

inline Halves halves_of_floats(Vector floats) {
  return Halves(_mm256_cvtps_ph(__m256(floats), _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace restride::cpu::RESTRIDE_ISA

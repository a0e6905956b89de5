#pragma once

#include <immintrin.h>

#include <cstdint>

#define RESTRIDE_ISA avx2

namespace restride::cpu::avx2 {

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

}  // namespace restride::cpu::avx2

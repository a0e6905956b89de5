#pragma once

#include <immintrin.h>

#include <cstdint>

// Only the machine of formulas is built for AVX-512, so this has just what the machine needs.

#define RESTRIDE_ISA avx512

namespace restride::cpu::avx512 {

inline constexpr int kVectorBytes = 64;
using Vector = std::uint8_t __attribute__((vector_size(kVectorBytes)));

// The unmasked forms of some intrinsics make GCC 12 warn of an uninitialised value.
inline constexpr __mmask16 kEachFloat = 0xffff;
inline constexpr __mmask8 kEachDouble = 0xff;

inline Vector load_broadcast(const void* address) {
  return Vector(_mm512_maskz_broadcast_i32x4(
      kEachFloat, _mm_loadu_si128(static_cast<const __m128i_u*>(address))));
}

inline void stream(void* address, Vector value) {
  _mm512_stream_si512(static_cast<__m512i*>(address), __m512i(value));
}

inline void end_vectors() { _mm256_zeroupper(); }

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Halves = std::uint16_t __attribute__((vector_size(kVectorBytes / 2)));

inline Vector quietly_less(Floats a, Floats b) {
  return Vector(_mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ)));
}
inline Vector quietly_less(Doubles a, Doubles b) {
  return Vector(_mm512_movm_epi64(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)));
}
inline Vector quietly_less_equal(Floats a, Floats b) {
  return Vector(_mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ)));
}
inline Vector quietly_less_equal(Doubles a, Doubles b) {
  return Vector(_mm512_movm_epi64(_mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)));
}

inline Floats square_roots(Floats x) { return _mm512_maskz_sqrt_ps(kEachFloat, x); }
inline Doubles square_roots(Doubles x) { return _mm512_maskz_sqrt_pd(kEachDouble, x); }

inline Vector floats_of_halves(Halves halves) {
  return Vector(_mm512_maskz_cvtph_ps(kEachFloat, __m256i(halves)));
}

inline Halves halves_of_floats(Vector floats) {
  return Halves(_mm512_maskz_cvtps_ph(kEachFloat, __m512(floats), _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace restride::cpu::avx512

#pragma once

// AVX2's vectors, on a CPU that also has the byte permutation of AVX-512 VBMI. Only the shuffles
// with wide windows are built for it.

#define RESTRIDE_ISA vbmi

#include "cpu/simd/avx2.h"

namespace restride::cpu::vbmi {

/// Picks a vector's bytes from the 64 at `window`, across all lanes. An index of 0x80 gives 0.
inline Vector look_up_wide(const void* window, Vector indexes) {
  // The masked forms, since the others make GCC 12 warn of an uninitialised value.
  const __mmask32 is_taken = ~_mm256_movepi8_mask(__m256i(indexes));
  const __m512i all_indexes = _mm512_maskz_broadcast_i64x4(0x0f, __m256i(indexes));
  const __m512i bytes =
      _mm512_maskz_permutexvar_epi8(is_taken, all_indexes, _mm512_loadu_si512(window));
  return Vector(__builtin_shufflevector(bytes, bytes, 0, 1, 2, 3));
}

}  // namespace restride::cpu::vbmi

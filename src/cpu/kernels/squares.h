#pragma once

#include "cpu/kernels/families.h"

// The transpose in registers that the transposes, zips and unzips share.

namespace restride::cpu::RESTRIDE_ISA {

/// In each lane, interleaves the cells of the lower or the upper half of `a` with those of `b`.
template <int kCellBytes, int kHalf, int... kByte>
[[gnu::always_inline]] inline Vector alternate(Vector a, Vector b, Indexes<kByte...> /*bytes*/) {
  return __builtin_shufflevector(
      a, b,
      (kByte / kCellBytes % 2 * kVectorBytes + kByte / kLaneBytes * kLaneBytes +
       kHalf * kLaneBytes / 2 + kByte % kLaneBytes / (2 * kCellBytes) * kCellBytes +
       kByte % kCellBytes)...);
}

/// Transposes the square of `kSide` cells a side that each lane of the rows holds.
template <int kSide>
[[gnu::always_inline]] inline void transpose_lanes(Vector (&rows)[kSide]) {
  if constexpr (kSide > 1) {
    constexpr int kCellBytes = kLaneBytes / kSide;

#pragma GCC unroll 4
    for (int done = 1; done < kSide; done *= 2) {
      Vector mixed[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = alternate<kCellBytes, 0>(rows[i], rows[i + kSide / 2], kEachByte);
        mixed[2 * i + 1] = alternate<kCellBytes, 1>(rows[i], rows[i + kSide / 2], kEachByte);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
    }
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

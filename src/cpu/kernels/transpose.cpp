#include "cpu/kernels/families.h"

// Here a unit is one row of the box, `along` is the loop that is dense in the source, and `across`
// the one that is dense in the destination.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

template <int... kValues>
struct Indexes {};

template <int kCount, int... kValues>
struct IndexesUpTo : IndexesUpTo<kCount - 1, kCount - 1, kValues...> {};
template <int... kValues>
struct IndexesUpTo<0, kValues...> {
  using Type = Indexes<kValues...>;
};

/// In each lane, the units of one half of `a` and of `b`, in turns.
template <int kUnitBytes, int kHalf, int... kByte>
[[gnu::always_inline]] inline Vector zip(Vector a, Vector b, Indexes<kByte...> /*bytes*/) {
  return __builtin_shufflevector(
      a, b,
      (kByte / kUnitBytes % 2 * kVectorBytes + kByte / kLaneBytes * kLaneBytes +
       kHalf * kLaneBytes / 2 + kByte % kLaneBytes / (2 * kUnitBytes) * kUnitBytes +
       kByte % kUnitBytes)...);
}

/// Transposes one square of 16 bytes a side per lane; the squares lie side by side in `dst`.
template <int kUnitBytes>
[[gnu::always_inline]] inline void transpose_squares(char* dst, std::int64_t dst_step,
                                                     const char* src, std::int64_t src_step) {
  constexpr int kSide = kLaneBytes / kUnitBytes;
  constexpr typename IndexesUpTo<kVectorBytes>::Type kBytes;
  Vector rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] = load_lanes(src + i * src_step, src + (i + (kLanes - 1) * kSide) * src_step);
  }
  if constexpr (kSide > 1) {
#pragma GCC unroll 4
    for (int round = 1; round < kSide; round *= 2) {
      Vector zipped[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide / 2; ++i) {
        zipped[2 * i] = zip<kUnitBytes, 0>(rows[i], rows[i + kSide / 2], kBytes);
        zipped[2 * i + 1] = zip<kUnitBytes, 1>(rows[i], rows[i + kSide / 2], kBytes);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) rows[i] = zipped[i];
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) store(dst + i * dst_step, rows[i]);
}

/// The last squares in either direction step back to fit.
template <int kUnitBytes>
void transpose(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  constexpr int kAlong = kLaneBytes / kUnitBytes;
  constexpr int kAcross = kVectorBytes / kUnitBytes;
  const Stride along = box.planes;
  const Stride across = box.rows;
  for (std::int64_t next_j = 0; next_j < across.count; next_j += kAcross) {
    const std::int64_t j = least(next_j, across.count - kAcross);
    for (std::int64_t next_i = 0; next_i < along.count; next_i += kAlong) {
      const std::int64_t i = least(next_i, along.count - kAlong);
      transpose_squares<kUnitBytes>(dst + i * along.dst_step + j * kUnitBytes, along.dst_step,
                                    src + j * across.src_step + i * kUnitBytes, across.src_step);
    }
  }
}

}  // namespace

Kernel transpose_kernel(std::int64_t row_bytes) {
  switch (row_bytes) {
    case 1: return transpose<1>;
    case 2: return transpose<2>;
    case 4: return transpose<4>;
    case 8: return transpose<8>;
    case 16: return transpose<16>;
    default: return nullptr;
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

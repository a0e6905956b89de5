#include "cpu/kernels/squares.h"

// Here a unit is one row of the box, `along` is the loop that is dense in the source, and `across`
// the one that is dense in the destination.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// Transposes one square of 16 bytes a side per lane; the squares lie side by side in `dst`.
template <int kUnitBytes>
[[gnu::always_inline]] inline void transpose_squares(char* dst, std::int64_t dst_step,
                                                     const char* src, std::int64_t src_step) {
  constexpr int kSide = kLaneBytes / kUnitBytes;
  Vector rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] = load_lanes(src + i * src_step, src + (i + (kLanes - 1) * kSide) * src_step);
  }
  transpose_lanes(rows);
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) store(dst + i * dst_step, rows[i]);
}

/// The squares that lie side by side in the same lines each prefetch a share of those. This one has
/// `kRows` rows of one lane, and starts `column` bytes into the tile.
template <int kRows>
[[gnu::always_inline]] inline void prefetch_rows(const char* first, std::int64_t ahead,
                                                 std::int64_t step, std::uint64_t column) {
  constexpr int kShare = (kRows * kLaneBytes + kCacheLineBytes - 1) / kCacheLineBytes;
  const auto in_line = static_cast<std::int64_t>(column % kCacheLineBytes);
  ahead += in_line / kLaneBytes * kShare % kRows * step + kCacheLineBytes - 1 - in_line;
#pragma GCC unroll 8
  for (int row = 0; row < kShare; ++row) prefetch(first, ahead + row * step);
}

/// The last squares in either direction step back to fit.
template <int kUnitBytes, TileOrder kOrder>
void transpose(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  constexpr int kAlong = kLaneBytes / kUnitBytes;
  constexpr int kAcross = kVectorBytes / kUnitBytes;
  const Stride along = box.planes;
  const Stride across = box.rows;
  const std::int64_t next_src = box.next_src;
  const auto move_squares = [&](std::int64_t next_i,
                                std::int64_t next_j) __attribute__((always_inline)) {
    const std::int64_t i = least(next_i, along.count - kAlong);
    const std::int64_t j = least(next_j, across.count - kAcross);
    char* const to = dst + i * along.dst_step + j * kUnitBytes;
    const char* const from = src + j * across.src_step + i * kUnitBytes;
    if (next_src != 0) {
      prefetch_rows<kAcross>(from, next_src, across.src_step, next_i * kUnitBytes);
    }
    transpose_squares<kUnitBytes>(to, along.dst_step, from, across.src_step);
  };
  if constexpr (kOrder == TileOrder::kSourceRows) {
    for (std::int64_t j = 0; j < across.count; j += kAcross) {
      for (std::int64_t i = 0; i < along.count; i += kAlong) move_squares(i, j);
    }
  } else {
    for (std::int64_t i = 0; i < along.count; i += kAlong) {
      for (std::int64_t j = 0; j < across.count; j += kAcross) move_squares(i, j);
    }
  }
}

/// Here the squares of a vector lie side by side in `src`.
template <int kUnitBytes>
void transpose_to_narrow_rows(char* dst, const char* src, const Box& box,
                              const void* /*parameters*/) {
  constexpr int kSide = kLaneBytes / kUnitBytes;
  const Stride along = box.planes;
  const Stride across = box.rows;
  for (std::int64_t next_i = 0; next_i < along.count; next_i += kLanes * kSide) {
    const std::int64_t i = least(next_i, along.count - kLanes * kSide);
    for (std::int64_t next_j = 0; next_j < across.count; next_j += kSide) {
      const std::int64_t j = least(next_j, across.count - kSide);
      char* const to = dst + i * along.dst_step + j * kUnitBytes;
      const char* const from = src + j * across.src_step + i * kUnitBytes;
      Vector rows[kSide];
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) rows[k] = load(from + k * across.src_step);
      transpose_lanes(rows);
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) store_lane<0>(to + k * along.dst_step, rows[k]);
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) store_lane<1>(to + (kSide + k) * along.dst_step, rows[k]);
    }
  }
}

template <int kUnitBytes = kLaneBytes>
Kernel for_unit(std::int64_t unit_bytes, TileOrder order) {
  if constexpr (kUnitBytes > 1) {
    if (unit_bytes < kUnitBytes) return for_unit<kUnitBytes / 2>(unit_bytes, order);
  }
  if constexpr (kLanes > 1) {
    if (order == TileOrder::kNarrowDestinationRows) return transpose_to_narrow_rows<kUnitBytes>;
  }
  return order == TileOrder::kSourceRows ? transpose<kUnitBytes, TileOrder::kSourceRows>
                                         : transpose<kUnitBytes, TileOrder::kDestinationRows>;
}

}  // namespace

Kernel transpose_kernel(std::int64_t row_bytes, TileOrder order) {
  return for_unit(row_bytes, order);
}

}  // namespace restride::cpu::RESTRIDE_ISA

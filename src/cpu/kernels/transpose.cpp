#include "cpu/kernels/squares.h"

// Transposes in squares of registers. `along` is the loop that is dense in the source, and `across`
// the one that is dense in the destination.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// Transposes one square of 16 bytes a side per lane; the squares lie side by side in `dst`.
template <int kCellBytes>
[[gnu::always_inline]] inline void transpose_squares(char* dst, std::int64_t dst_step,
                                                     const char* src, std::int64_t src_step) {
  constexpr int kSide = kLaneBytes / kCellBytes;
  Vector rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] = load_lanes(src + i * src_step, src + (i + (kLanes - 1) * kSide) * src_step);
  }
  transpose_lanes(rows);
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) store(dst + i * dst_step, rows[i]);
}

/// Four squares read the same cache lines, so each prefetches a quarter of the lines that lie
/// `ahead` of those. This square has `kRows` rows, and starts `column` bytes into its box.
template <int kRows>
[[gnu::always_inline]] inline void prefetch_rows(const char* first, std::int64_t ahead,
                                                 std::int64_t step, std::uint64_t column) {
  constexpr int kShare = (kRows * kLaneBytes + kCacheLineBytes - 1) / kCacheLineBytes;
  const auto in_line = static_cast<std::int64_t>(column % kCacheLineBytes);
  ahead += in_line / kLaneBytes * kShare % kRows * step + kCacheLineBytes - 1 - in_line;
#pragma GCC unroll 8
  for (int row = 0; row < kShare; ++row) prefetch(first, ahead + row * step);
}

/// The last squares in either direction move back to fit.
template <int kCellBytes, SquareOrder kOrder>
void transpose(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  constexpr int kAlong = kLaneBytes / kCellBytes;
  constexpr int kAcross = kVectorBytes / kCellBytes;
  const BoxLoop along = box.planes;
  const BoxLoop across = box.rows;
  const std::int64_t next_src = box.next_src;
  const auto move_squares = [&](std::int64_t next_i,
                                std::int64_t next_j) __attribute__((always_inline)) {
    const std::int64_t i = least(next_i, along.count - kAlong);
    const std::int64_t j = least(next_j, across.count - kAcross);
    char* const to = dst + i * along.dst_step + j * kCellBytes;
    const char* const from = src + j * across.src_step + i * kCellBytes;
    if (next_src != 0) {
      prefetch_rows<kAcross>(from, next_src, across.src_step, next_i * kCellBytes);
    }
    transpose_squares<kCellBytes>(to, along.dst_step, from, across.src_step);
  };
  if constexpr (kOrder == SquareOrder::kSourceRows) {
    for (std::int64_t j = 0; j < across.count; j += kAcross) {
      for (std::int64_t i = 0; i < along.count; i += kAlong) move_squares(i, j);
    }
  } else {
    for (std::int64_t i = 0; i < along.count; i += kAlong) {
      for (std::int64_t j = 0; j < across.count; j += kAcross) move_squares(i, j);
    }
  }
}

/// For rows of the destination that are shorter than a vector. Its squares lie side by side in
/// `src`.
template <int kCellBytes>
void transpose_to_narrow_rows(char* dst, const char* src, const Box& box,
                              const void* /*parameters*/) {
  constexpr int kSide = kLaneBytes / kCellBytes;
  const BoxLoop along = box.planes;
  const BoxLoop across = box.rows;
  for (std::int64_t next_i = 0; next_i < along.count; next_i += kLanes * kSide) {
    const std::int64_t i = least(next_i, along.count - kLanes * kSide);
    for (std::int64_t next_j = 0; next_j < across.count; next_j += kSide) {
      const std::int64_t j = least(next_j, across.count - kSide);
      char* const to = dst + i * along.dst_step + j * kCellBytes;
      const char* const from = src + j * across.src_step + i * kCellBytes;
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

template <int kCellBytes = kLaneBytes>
Kernel for_cells(std::int64_t cell_bytes, SquareOrder order) {
  if constexpr (kCellBytes > 1) {
    if (cell_bytes < kCellBytes) return for_cells<kCellBytes / 2>(cell_bytes, order);
  }
  if constexpr (kLanes > 1) {
    if (order == SquareOrder::kNarrowDestinationRows) return transpose_to_narrow_rows<kCellBytes>;
  }
  return order == SquareOrder::kSourceRows ? transpose<kCellBytes, SquareOrder::kSourceRows>
                                           : transpose<kCellBytes, SquareOrder::kDestinationRows>;
}

}  // namespace

Kernel transpose_kernel(std::int64_t cell_bytes, SquareOrder order) {
  return for_cells(cell_bytes, order);
}

}  // namespace restride::cpu::RESTRIDE_ISA

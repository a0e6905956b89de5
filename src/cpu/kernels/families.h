#pragma once

#include "cpu/kernels/kernels.h"
#include "cpu/simd/vector.h"

// The entries of this ISA's KernelTable, and what the families share.

namespace restride::cpu::RESTRIDE_ISA {

inline constexpr int kLanes = kVectorBytes / kLaneBytes;

Kernel rows_kernel(RowsVariant variant, std::int64_t row_bytes);
Kernel streamed_rows_kernel(RowsVariant variant);
void stream_lines(char* dst, const char* buffer, std::int64_t lines, const char* upcoming,
                  std::int64_t upcoming_lines);
void fill(char* dst, const char* src, const Box& box, const void* parameters);
GatherKernel gather_kernel(std::int64_t row_bytes);
void streamed_gather(char* dst, const char* table, const char* indices, std::int64_t count,
                     std::int64_t readable, const IndexedRows& rows);
bool any_outside(const char* numbers, std::int64_t count, std::int64_t lowest,
                 std::int64_t highest);
ShuffleKernel shuffle_kernel(int vectors, int slots, Windows windows, Finish finish);
ShuffleKernel weave_kernel(int rounds, Finish finish);
ShuffleKernel zip_kernel(int side, bool masked);
Kernel unzip_kernel(int side, Finish finish);
Kernel transpose_kernel(std::int64_t cell_bytes, TransposeVariant variant, Finish finish);
void streamed_transpose(char* dst, const char* src, const Box& box, const void* parameters);
Kernel cast_kernel(CellType from, CellType to);
Kernel negate_kernel(CellType cell);
Kernel absolute_kernel(CellType cell);
void join_nibbles(char* dst, const char* src, const Box& box, const void* parameters);
Kernel sum_kernel(CellType from, CellType total, SumMode mode);

/// Prefetches `bytes` from `offset` on. If those start inside a line, it may miss their last line.
[[gnu::always_inline]] inline void prefetch_bytes(const char* base, std::int64_t offset,
                                                  std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kCacheLineBytes) prefetch(base, offset + at);
}

/// `dst` starts at a cache line.
[[gnu::always_inline]] inline void stream_line(char* dst, const char* src) {
#pragma GCC unroll 4
  for (int at = 0; at < kCacheLineBytes; at += kVectorBytes) stream(dst + at, load(src + at));
}

/// Calls `move_row(dst, src)` for each row of the box.
template <class MoveRow>
[[gnu::always_inline]] inline void for_each_row(char* dst, const char* src, const Box& box,
                                                MoveRow move_row) {
  // Copies, since a store through char* could change the box for all the compiler knows.
  const BoxLoop planes = box.planes;
  const BoxLoop rows = box.rows;
  for (std::int64_t plane = 0; plane < planes.count; ++plane) {
    char* row_dst = dst + plane * planes.dst_step;
    const char* row_src = src + plane * planes.src_step;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      move_row(row_dst + row * rows.dst_step, row_src + row * rows.src_step);
    }
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

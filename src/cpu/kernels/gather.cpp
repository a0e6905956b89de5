#include "cpu/kernels/row_moves.h"
#include "cpu/tuning.h"

// Rows that indices pick from a table. The hardware cannot foresee where the next row lies, so
// these kernels read the indices ahead and prefetch.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

constexpr std::int64_t kIndexBytes = sizeof(std::int64_t);

/// The index, from the front and in range whatever the memory holds.
[[gnu::always_inline]] inline std::int64_t safe_index(const char* indices, std::int64_t i,
                                                      std::uint64_t extent) {
  auto index = load<std::uint64_t>(indices + i * kIndexBytes);
  // The compiler must not read it a second time, after the comparison.
  asm("" : "+r"(index));
  if (__builtin_expect(index >= extent, 0)) {
    index += extent;
    // This keeps the rare case a branch, which costs the usual one nothing.
    asm volatile("" : "+r"(index));
    if (index >= extent) index = 0;
  }
  return static_cast<std::int64_t>(index);
}

template <int kBytes, int kChunks>
struct ShortRow {
  static constexpr std::int64_t kMaxBytes = std::int64_t{kBytes} * kChunks;

  [[gnu::always_inline]] static void prefetch_row(const char* src, std::int64_t bytes) {
#pragma GCC unroll 4
    for (std::int64_t at = 0; at < kMaxBytes; at += kCacheLineBytes) prefetch(src, at);
    // A row of one chunk seldom crosses a line.
    if constexpr (kChunks > 1) prefetch(src, bytes - 1);
  }

  [[gnu::always_inline]] static void move(char* dst, const char* src, std::int64_t bytes) {
    move_row<Unchanged, kBytes, kChunks>(dst, src, bytes, {nullptr, 0});
  }
};

struct LongRow {
  [[gnu::always_inline]] static void prefetch_row(const char* src, std::int64_t bytes) {
    prefetch_bytes(src, 0, bytes);
    prefetch(src, bytes - 1);
  }

  [[gnu::always_inline]] static void move(char* dst, const char* src, std::int64_t bytes) {
    move_long_row<Unchanged>(dst, src, bytes, nullptr);
  }
};

struct StreamedRow : LongRow {
  [[gnu::always_inline]] static void move(char* dst, const char* src, std::int64_t bytes) {
    std::int64_t done = least(bytes_to_boundary(dst, kCacheLineBytes), bytes);
    move_partial_line<Unchanged>(dst, src, 0, done, nullptr);
    for (; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
      if (done + kMaxGatherPrefetchedRowBytes < bytes) {
        prefetch(src, done + kMaxGatherPrefetchedRowBytes);
      }
      stream_line(dst + done, src + done);
    }
    move_partial_line<Unchanged>(dst, src, done, bytes, nullptr);
  }
};

/// One row for each index of a table in the cache. With single cells, each instruction counts.
template <class Row>
void gather_near_rows(char* dst, const char* table, const char* indices, std::int64_t count,
                      const IndexedRows& given) {
  const IndexedRows rows = given;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    Row::move(dst, table + safe_index(indices, i, rows.extent) * rows.stride, rows.row_bytes);
    advance(dst, rows.dst_step);
  }
}

template <class Row, bool kHasOneRow>
void gather_far_rows(char* dst, const char* table, const char* indices, std::int64_t count,
                     std::int64_t readable, const IndexedRows& given) {
  // A copy, since a store through char* could change the original for all the compiler knows.
  const IndexedRows rows = given;
  for (std::int64_t i = 0; i < count; ++i, dst += rows.dst_step) {
    const char* slice = table + safe_index(indices, i, rows.extent) * rows.stride;
    const std::int64_t later = least(i + rows.prefetched_indices_ahead, readable - 1);
    const char* upcoming = table + safe_index(indices, later, rows.extent) * rows.stride;
    for (std::int64_t row = 0; row < (kHasOneRow ? 1 : rows.rows.count); ++row) {
      if (kHasOneRow || later > i) {
        Row::prefetch_row(upcoming + row * rows.rows.src_step, rows.prefetched_bytes);
      }
      Row::move(dst + row * rows.rows.dst_step, slice + row * rows.rows.src_step, rows.row_bytes);
    }
  }
}

template <class Row>
void gather(char* dst, const char* table, const char* indices, std::int64_t count,
            std::int64_t readable, const IndexedRows& rows) {
  for (std::int64_t plane = 0; plane < rows.planes.count; ++plane) {
    char* const to = dst + plane * rows.planes.dst_step;
    const char* const from = table + plane * rows.planes.src_step;
    if (rows.rows.count > 1) {
      gather_far_rows<Row, false>(to, from, indices, count, readable, rows);
    } else if (rows.prefetched_indices_ahead > 0) {
      gather_far_rows<Row, true>(to, from, indices, count, readable, rows);
    } else {
      gather_near_rows<Row>(to, from, indices, count, rows);
    }
  }
}

template <int kBytes = 1, int kChunks = 1>
GatherKernel gather_kernel_for(std::int64_t row_bytes) {
  if constexpr (kChunks > kMaxUnrolledChunks) {
    return gather<LongRow>;
  } else if constexpr (kBytes == kVectorBytes) {
    if (row_bytes <= kBytes * kChunks) return gather<ShortRow<kBytes, kChunks>>;
    return gather_kernel_for<kBytes, kChunks + 1>(row_bytes);
  } else {
    if (row_bytes == kBytes) return gather<ShortRow<kBytes, 1>>;
    if constexpr (kBytes > 1) {
      if (row_bytes < 2 * kBytes) return gather<ShortRow<kBytes, 2>>;
    }
    return gather_kernel_for<2 * kBytes>(row_bytes);
  }
}

}  // namespace

GatherKernel gather_kernel(std::int64_t row_bytes) { return gather_kernel_for(row_bytes); }

void streamed_gather(char* dst, const char* table, const char* indices, std::int64_t count,
                     std::int64_t readable, const IndexedRows& rows) {
  gather<StreamedRow>(dst, table, indices, count, readable, rows);
}

bool any_outside(const char* numbers, std::int64_t count, std::int64_t lowest,
                 std::int64_t highest) {
  // A number is outside just if one of its two distances to the ends has its sign bit set.
  std::uint64_t signs = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const auto number = load<std::uint64_t>(numbers + i * kIndexBytes);
    signs |= (number - lowest) | (highest - number);
  }
  return signs >> 63 != 0;
}

}  // namespace restride::cpu::RESTRIDE_ISA

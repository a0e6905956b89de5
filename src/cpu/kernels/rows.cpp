#include "cpu/kernels/finish.h"
#include "cpu/kernels/row_moves.h"
#include "cpu/tuning.h"

// The kernels for rows that are dense on both sides.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

constexpr int kVectorsPerLine = kCacheLineBytes / kVectorBytes;

template <int kBytes, bool kCarries>
struct WithMasks {
  static std::int64_t granule_bytes(const void* parameters) {
    return kCarries ? static_cast<const Masks*>(parameters)->granule_bytes : 1;
  }

  WithMasks(const void* parameters, std::int64_t phase)
      : masks(*static_cast<const Masks*>(parameters), phase) {}
  Chunk<kBytes> operator()(const char* src) const { return masks(load<Chunk<kBytes>>(src)); }

  ChunkMasks<kBytes, kCarries> masks;
};

template <int kBytes>
using Masked = WithMasks<kBytes, false>;
template <int kBytes>
using Carrying = WithMasks<kBytes, true>;

template <template <int> class Read, int kBytes, int kChunks>
void short_rows(char* dst, const char* src, const Box& box, const void* parameters) {
  const Read<kBytes> read(parameters, 0);
  const std::int64_t bytes = box.row.count * box.row.dst_step;
  const BoxLoop planes = box.planes;
  const BoxLoop rows = box.rows;
  // Several narrow rows share a line, and a prefetch for each would cost as much as its move.
  const std::int64_t dst_ahead = kBytes >= kLaneBytes ? box.dst_ahead : 0;
  // Without unrolling, the loop would cost more than a row of one or two chunks does.
  constexpr int kUnrolledRows = kChunks <= 2 ? 4 : 1;
  for (std::int64_t plane = 0; plane < planes.count; ++plane) {
    char* to = dst + plane * planes.dst_step;
    const char* from = src + plane * planes.src_step;
    std::int64_t row = 0;
    for (; row + kUnrolledRows <= rows.count; row += kUnrolledRows) {
      if (dst_ahead != 0) {
#pragma GCC unroll 4
        for (int i = 0; i < kUnrolledRows; ++i) {
          prefetch_bytes(to, (row + i) * rows.dst_step + dst_ahead, std::int64_t{kBytes} * kChunks);
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < kUnrolledRows; ++i) {
        move_row<Read, kBytes, kChunks>(to + (row + i) * rows.dst_step,
                                        from + (row + i) * rows.src_step, bytes, read);
      }
    }
    for (; kUnrolledRows > 1 && row < rows.count; ++row) {
      move_row<Read, kBytes, kChunks>(to + row * rows.dst_step, from + row * rows.src_step, bytes,
                                      read);
    }
  }
}

template <template <int> class Read>
void long_rows(char* dst, const char* src, const Box& box, const void* parameters) {
  const std::int64_t bytes = box.row.count * box.row.dst_step;
  const std::int64_t dst_ahead = box.dst_ahead;
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    if (dst_ahead != 0) prefetch_bytes(to, dst_ahead, bytes);
    move_long_row<Read>(to, from, bytes, parameters);
  });
}

template <template <int> class Read>
void streamed_rows(char* dst, const char* src, const Box& box, const void* parameters) {
  const std::int64_t bytes = box.row.count * box.row.dst_step;
  // Near the end of a row, the lines to prefetch are those of the next.
  const std::int64_t ahead = least(kStreamedPrefetchBytes, bytes);
  const std::int64_t gap = box.rows.count > 1 ? box.rows.src_step - bytes : 0;
  const std::int64_t later = box.rows.dst_step * (kStreamedPrefetchBytes / bytes + 2);
  const std::int64_t steps = box.planes.dst_step | box.rows.dst_step;
  const std::int64_t granule = Read<1>::granule_bytes(parameters);
  if (bytes_to_boundary(dst, granule) != 0 || steps % granule != 0) {
    // Lines would start inside cells.
    return long_rows<Read>(dst, src, box, parameters);
  }
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    std::int64_t done = least(bytes_to_boundary(to, kCacheLineBytes), bytes);
    // The partial lines at a row's ends take ordinary stores. One that waits for its line would
    // hold up the streamed stores behind it, so those lines are prefetched for a later row.
    if ((bytes_to_boundary(to, kCacheLineBytes) - later) % kCacheLineBytes != 0) {
      prefetch(to, later);
    }
    if ((bytes_to_boundary(to, kCacheLineBytes) - later - bytes) % kCacheLineBytes != 0) {
      prefetch(to, later + bytes);
    }
    move_partial_line<Read>(to, from, 0, done, parameters);
    const Read<kVectorBytes> read(parameters, done);
    for (; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
      prefetch(from, done + ahead + (done + ahead < bytes ? 0 : gap));
#pragma GCC unroll 4
      for (int i = 0; i < kVectorsPerLine; ++i) {
        stream(to + done + i * kVectorBytes, read(from + done + i * kVectorBytes));
      }
    }
    move_partial_line<Read>(to, from, done, bytes, parameters);
  });
}

template <template <int> class Read, int kBytes = 1, int kChunks = 1>
Kernel rows_kernel_for(std::int64_t row_bytes) {
  if constexpr (kChunks > kMaxUnrolledChunks) {
    return long_rows<Read>;
  } else if constexpr (kBytes == kVectorBytes) {
    if (row_bytes <= kBytes * kChunks) return short_rows<Read, kBytes, kChunks>;
    return rows_kernel_for<Read, kBytes, kChunks + 1>(row_bytes);
  } else {
    if (row_bytes == kBytes) return short_rows<Read, kBytes, 1>;
    if constexpr (kBytes > 1) {
      if (row_bytes < 2 * kBytes) return short_rows<Read, kBytes, 2>;
    }
    return rows_kernel_for<Read, 2 * kBytes>(row_bytes);
  }
}

}  // namespace

Kernel rows_kernel(RowsVariant variant, std::int64_t row_bytes) {
  if (variant == RowsVariant::kCopy) return rows_kernel_for<Unchanged>(row_bytes);
  return variant == RowsVariant::kMasked ? rows_kernel_for<Masked>(row_bytes)
                                         : rows_kernel_for<Carrying>(row_bytes);
}

Kernel streamed_rows_kernel(RowsVariant variant) {
  if (variant == RowsVariant::kCopy) return streamed_rows<Unchanged>;
  return variant == RowsVariant::kMasked ? streamed_rows<Masked> : streamed_rows<Carrying>;
}

void stream_lines(char* dst, const char* buffer, std::int64_t lines, const char* upcoming,
                  std::int64_t upcoming_lines) {
  const char* prefetched = upcoming != nullptr ? upcoming : buffer;
  for (std::int64_t done = 0; done < lines * kCacheLineBytes; done += kCacheLineBytes) {
    prefetch(prefetched, done);
    stream_line(dst + done, buffer + done);
  }
  for (std::int64_t line = lines; line < upcoming_lines; ++line) {
    prefetch(prefetched, line * kCacheLineBytes);
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

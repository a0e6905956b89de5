#pragma once

#include "cpu/kernels/families.h"

// How one row that is dense on both sides is moved. A short row is a fixed number of chunks, of
// which the last overlaps the one before it, so no row branches on its length. The overlapping
// chunk is loaded first, which lets the masked kernels work in place.

namespace restride::cpu::RESTRIDE_ISA {

/// A `Read` gives a chunk of `kBytes` that starts `phase` bytes into a row. This one changes
/// nothing.
template <int kBytes>
struct Unchanged {
  /// A chunk must start a multiple of this into a row. It is a power of two.
  static std::int64_t granule_bytes(const void* /*parameters*/) { return 1; }

  Unchanged(const void* /*parameters*/, std::int64_t /*phase*/) {}
  Chunk<kBytes> operator()(const char* src) const { return load<Chunk<kBytes>>(src); }
};

/// Rows of more than `kChunks - 1` and at most `kChunks` chunks. Cells with masks are no wider than
/// the chunks, so each chunk starts at a cell.
template <template <int> class Read, int kBytes, int kChunks>
[[gnu::always_inline]] inline void move_row(char* dst, const char* src, std::int64_t bytes,
                                            Read<kBytes> read) {
  const std::int64_t last_offset = kChunks == 1 ? 0 : bytes - kBytes;
  const Chunk<kBytes> last = read(src + last_offset);
#pragma GCC unroll 8
  for (int i = 0; i < kChunks - 1; ++i) store(dst + i * kBytes, read(src + i * kBytes));
  store(dst + last_offset, last);
}

/// A row of less than two chunks of `kBytes`.
template <template <int> class Read, int kBytes = kVectorBytes>
void move_few_bytes(char* dst, const char* src, std::int64_t bytes, const void* parameters) {
  if (bytes >= kBytes) return move_row<Read, kBytes, 2>(dst, src, bytes, {parameters, 0});
  if constexpr (kBytes > 1) move_few_bytes<Read, kBytes / 2>(dst, src, bytes, parameters);
}

/// Stores are aligned if the cells are, but for the first and the last.
template <template <int> class Read>
[[gnu::always_inline]] inline void move_long_row(char* dst, const char* src, std::int64_t bytes,
                                                 const void* parameters) {
  if (bytes < 2 * kVectorBytes) return move_few_bytes<Read>(dst, src, bytes, parameters);
  const Read<kVectorBytes> read_end(parameters, 0);
  const Vector first = read_end(src);
  const Vector last = read_end(src + bytes - kVectorBytes);
  const std::int64_t granule = Read<1>::granule_bytes(parameters);
  std::int64_t done = (bytes_to_boundary(dst + 1, kVectorBytes) + granule) & -granule;
  const Read<kVectorBytes> read(parameters, done);
  const Vector second = read(src + done);
  store(dst, first);
  store(dst + done, second);
  done += kVectorBytes;
  for (; done + 4 * kVectorBytes < bytes; done += 4 * kVectorBytes) {
    Vector vectors[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) vectors[i] = read(src + done + i * kVectorBytes);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store(dst + done + i * kVectorBytes, vectors[i]);
  }
#pragma GCC unroll 3
  for (int i = 0; i < 3; ++i, done += kVectorBytes) {
    if (done + kVectorBytes >= bytes) break;
    store(dst + done, read(src + done));
  }
  store(dst + bytes - kVectorBytes, last);
}

/// The bytes before a row's first whole line or after its last, which may start inside a cell.
template <template <int> class Read, int kBytes = kVectorBytes>
[[gnu::always_inline]] inline void move_partial_line(char* dst, const char* src, std::int64_t begin,
                                                     std::int64_t end, const void* parameters) {
  if (end - begin >= kBytes) {
    const Chunk<kBytes> last = Read<kBytes>(parameters, end - kBytes)(src + end - kBytes);
    const Read<kBytes> read(parameters, begin);
    do {
      store(dst + begin, read(src + begin));
      begin += kBytes;
    } while (kBytes == kVectorBytes && begin + kBytes < end);
    store(dst + end - kBytes, last);
  } else if constexpr (kBytes > 1) {
    if (begin < end) move_partial_line<Read, kBytes / 2>(dst, src, begin, end, parameters);
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

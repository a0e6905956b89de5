#include "cpu/kernels/families.h"

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// A pattern that is not held in a register is doubled up to this size, and then copied.
constexpr std::int64_t kPatternBytes = 1024;

template <int kCellBytes>
Vector splat(const char* src) {
  if constexpr (kCellBytes == kLaneBytes) {
    return load_broadcast(src);
  } else {
    using Cells = typename VectorOf<Chunk<kCellBytes>, kVectorBytes>::Type;
    return Vector(Cells{} + load<Chunk<kCellBytes>>(src));
  }
}

/// Fills rows with chunks of `kBytes`, or of the largest power of two below that which fits a row.
template <int kCellBytes, int kBytes = kVectorBytes>
void fill_from_register(char* dst, const char* src, const Box& box) {
  const std::int64_t bytes = box.row.count * kCellBytes;
  if constexpr (kBytes > kCellBytes) {
    if (bytes < kBytes) return fill_from_register<kCellBytes, kBytes / 2>(dst, src, box);
  }
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    const Vector pattern = splat<kCellBytes>(from);
    const auto chunk = load<Chunk<kBytes>>(&pattern);
    store(to, chunk);
    if constexpr (kBytes == kVectorBytes) {
      // As near to aligned as whole cells allow.
      std::int64_t done = (bytes_to_boundary(to + 1, kBytes) + 1) / kCellBytes * kCellBytes;
#pragma GCC unroll 2
      for (; done + kBytes < bytes; done += kBytes) store(to + done, chunk);
    }
    store(to + bytes - kBytes, chunk);
  });
}

void fill_by_doubling(char* dst, const char* src, const Box& box) {
  const std::int64_t cell_bytes = box.row.dst_step;
  const std::int64_t bytes = box.row.count * cell_bytes;
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    __builtin_memcpy(to, from, cell_bytes);
    std::int64_t pattern = cell_bytes;
    for (std::int64_t done = cell_bytes; done < bytes;) {
      const std::int64_t more = least(pattern, bytes - done);
      __builtin_memcpy(to + done, to, more);
      done += more;
      if (pattern < kPatternBytes) pattern = done;
    }
  });
}

}  // namespace

void fill(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  switch (box.row.dst_step) {
    case 1: return fill_from_register<1>(dst, src, box);
    case 2: return fill_from_register<2>(dst, src, box);
    case 4: return fill_from_register<4>(dst, src, box);
    case 8: return fill_from_register<8>(dst, src, box);
    case 16: return fill_from_register<16>(dst, src, box);
    default: return fill_by_doubling(dst, src, box);
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

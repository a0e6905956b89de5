#include "cpu/kernels/families.h"

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// A pattern that is not held in a register is doubled up to this size, and then copied.
constexpr std::int64_t kPatternBytes = 1024;

template <int kUnitBytes>
Vector splat(const char* src) {
  if constexpr (kUnitBytes == kLaneBytes) {
    return load_broadcast(src);
  } else {
    using Units = typename VectorOf<Chunk<kUnitBytes>, kVectorBytes>::Type;
    return Vector(Units{} + load<Chunk<kUnitBytes>>(src));
  }
}

/// Rows of at least one chunk of `kBytes`, and if that is less than a vector, of less than two.
template <int kUnitBytes, int kBytes = kVectorBytes>
void fill_from_register(char* dst, const char* src, const Box& box) {
  const std::int64_t bytes = box.row.count * kUnitBytes;
  if constexpr (kBytes > kUnitBytes) {
    if (bytes < kBytes) return fill_from_register<kUnitBytes, kBytes / 2>(dst, src, box);
  }
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    const Vector pattern = splat<kUnitBytes>(from);
    const auto chunk = load<Chunk<kBytes>>(&pattern);
    store(to, chunk);
    if constexpr (kBytes == kVectorBytes) {
      // As near to aligned as whole units allow.
      std::int64_t done = (bytes_to_boundary(to + 1, kBytes) + 1) / kUnitBytes * kUnitBytes;
#pragma GCC unroll 2
      for (; done + kBytes < bytes; done += kBytes) store(to + done, chunk);
    }
    store(to + bytes - kBytes, chunk);
  });
}

void fill_by_doubling(char* dst, const char* src, const Box& box) {
  const std::int64_t unit = box.row.dst_step;
  const std::int64_t bytes = box.row.count * unit;
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    __builtin_memcpy(to, from, unit);
    std::int64_t pattern = unit;
    for (std::int64_t done = unit; done < bytes;) {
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

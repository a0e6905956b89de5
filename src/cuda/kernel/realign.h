#pragma once

#include <cstdint>

#include "cuda/kernel/rows.h"

namespace restride::cuda {

/// The 16 bytes that begin at byte `offset` of `low` and go on in `high`.
RESTRIDE_HOST_DEVICE inline Vector straddling(Vector low, Vector high, std::uint32_t offset) {
  const std::uint64_t first = offset < 8 ? low.low : low.high;
  const std::uint64_t second = offset < 8 ? low.high : high.low;
  const std::uint64_t third = offset < 8 ? high.low : high.high;
  const std::uint32_t bits = 8 * (offset % 8);
  // In two shifts, since one by 64 is undefined.
  return {first >> bits | second << 1 << (63 - bits), second >> bits | third << 1 << (63 - bits)};
}

/// Stores the bytes of an aligned vector whose bits are set in `bytes`.
template <class Memory>
RESTRIDE_HOST_DEVICE void store_bytes(Memory& memory, std::uint32_t bytes, Address address,
                                      Vector vector) {
  memory.store(bytes == 0xffff, address, vector);
  if (bytes == 0xffff || bytes == 0) return;
  RESTRIDE_UNROLL
  for (int offset = 0; offset < kVectorBytes; offset += 4) {
    const bool whole = (~bytes & 0xfU << offset) == 0;
    memory.store(whole, address + offset, static_cast<std::uint32_t>(part_of(vector, offset)));
    if (whole) bytes -= 0xfU << offset;
  }
  RESTRIDE_NO_UNROLL
  for (; bytes != 0; bytes &= bytes - 1) {
    const int offset = trailing_zeros(bytes);
    memory.store(true, address + offset, static_cast<std::uint8_t>(part_of(vector, offset)));
  }
}

/// Moves runs of any alignment. Each aligned vector of the destination is cut out of two aligned
/// vectors of the source.
template <class Memory, class SomePortion>
RESTRIDE_HOST_DEVICE void realign(Memory& memory, const SomePortion& portion, Crew crew) {
  constexpr int kCount = 2;
  std::uint32_t dst_bits = portion.dst;
  RESTRIDE_NO_UNROLL
  for (int k = 1; k < portion.piece.loop_count; ++k) dst_bits |= portion.dst_step(k);
  const Rows<kVectorBytes> rows(portion, 0, dst_bits);
  const BoundedSource<Vector> source(portion);
  rows.for_each_chunk<kCount>(crew, [&](std::uint32_t first) {
    Offsets<kCount> offsets = rows.offsets<kCount>(portion, first);
    Vector lows[kCount];
    Vector highs[kCount];
    std::uint32_t bytes[kCount];
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const auto item = rows.item(first + i * kLanes, portion.dst + offsets.dst[i]);
      bytes[i] = item.bytes;
      offsets.dst[i] += item.position;
      offsets.src[i] += item.position;
      const std::uint32_t lead = (portion.src + offsets.src[i]) % kVectorBytes;
      const std::uint32_t needed =
          portion.operation().code == Operation::kFill ? 0 : item.bytes << lead;
      const std::uint32_t aligned = offsets.src[i] - lead;
      lows[i] = source.load(memory, needed & 0xffff, aligned);
      highs[i] = source.load(memory, needed >> kVectorBytes, aligned + kVectorBytes);
    }
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      lows[i] = straddling(lows[i], highs[i], (portion.src + offsets.src[i]) % kVectorBytes);
    }
    convert_words(portion.operation(), lows);
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      store_bytes(memory, bytes[i], plus(portion.dst, offsets.dst[i]), lows[i]);
    }
  });
}

}  // namespace restride::cuda

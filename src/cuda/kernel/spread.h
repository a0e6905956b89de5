#pragma once

#include <cstdint>

#include "cuda/kernel/rows.h"

namespace restride::cuda {

/// Loads words of a row, and stores them in parts of `part_bytes`, which is 1 or 2. Such scattered
/// stores cost little in the scratch. A row is loop 0, or else loop 1 over runs of one part.
template <class Memory, class SomePortion>
RESTRIDE_HOST_DEVICE void spread(Memory& memory, const SomePortion& portion, Crew crew,
                                 int row_loop, std::uint32_t part_bytes) {
  constexpr int kCount = kWordsPerLane;
  const std::uint32_t part_shift = part_bytes / 2;
  const std::uint32_t part_step = row_loop == 0 ? part_bytes : portion.dst_step(1);
  // `wanted(i, byte)` tells whether to store the part that begins at that byte of word i.
  const auto scatter = [&](std::uint32_t (&words)[kCount], const Offsets<kCount>& offsets,
                           auto wanted) {
    convert_words(portion.operation(), words);
    const auto store = [&](auto part) {
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        RESTRIDE_UNROLL
        for (int k = 0; k < static_cast<int>(4 / sizeof part); ++k) {
          memory.store_in_scratch(wanted(i, k * sizeof part),
                                  plus(portion.dst, offsets.dst[i] + k * part_step),
                                  static_cast<decltype(part)>(words[i] >> 8 * sizeof part * k));
        }
      }
    };
    part_bytes == 1 ? store(std::uint8_t{}) : store(std::uint16_t{});
  };

  std::uint32_t src_bits = portion.src;
  RESTRIDE_NO_UNROLL
  for (int k = row_loop + 1; k < portion.piece.loop_count; ++k) src_bits |= portion.src_step(k);
  const std::uint32_t row_bytes = portion.count(row_loop).value << (row_loop == 0 ? 0 : part_shift);
  if ((src_bits | row_bytes | portion.first | portion.end) % 4 == 0) {
    // Every word is whole, so the rows need no items.
    return crew.for_each_chunk<kCount>(portion.first, portion.end, 4, [&](std::uint32_t first) {
      const auto byte = [&](int i) { return first + 4 * kLanes * i; };
      const std::uint32_t shift = row_loop == 0 ? 0 : part_shift;
      const Offsets<kCount> offsets(
          portion, row_loop, [&](int i) { return (first >> shift) + i * (4 * kLanes >> shift); });
      std::uint32_t words[kCount];
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        words[i] =
            load<std::uint32_t>(memory, byte(i) < portion.end, plus(portion.src, offsets.src[i]));
      }
      scatter(words, offsets, [&](int i, int /*byte*/) { return byte(i) < portion.end; });
    });
  }
  const Rows<4> rows(portion, row_loop, src_bits);
  const BoundedSource<std::uint32_t> source(portion);
  rows.for_each_chunk<kCount>(crew, [&](std::uint32_t first) {
    Offsets<kCount> offsets = rows.offsets<kCount>(portion, first);
    first = afresh(first);
    std::uint32_t words[kCount];
    std::uint32_t bytes = 0;
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const auto item = rows.item(first + i * kLanes, portion.src + offsets.src[i]);
      bytes = afresh(bytes | item.bytes << 4 * i);
      offsets.dst[i] = afresh(offsets.dst[i] + (item.position >> part_shift) * part_step);
      words[i] = source.load(memory, item.bytes, offsets.src[i] + item.position);
    }
    scatter(words, offsets, [&](int i, int byte) { return (bytes >> (4 * i + byte) & 1) != 0; });
  });
}

}  // namespace restride::cuda

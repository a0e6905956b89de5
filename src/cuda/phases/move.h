#pragma once

#include <cstdint>

#include "cuda/phases/chunk.h"

// The movers of pieces. Each moves the items of one chunk of slice `index` that fall to one lane.

namespace restride::cuda {

template <class Item, class Memory, int kCount>
RESTRIDE_HOST_DEVICE void load_items(Memory& memory, const Chunk<std::uint32_t, kCount>& chunk,
                                     Address first, int size, Item (&items)[kCount]) {
  with_word<Item>(size, [&](auto word) {
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      items[i] = memory.template load<decltype(word)>(chunk.has(i), first + chunk.src(i));
    }
  });
}

template <class Item, Slice::Mover kMover, class Memory>
RESTRIDE_HOST_DEVICE void move_items(Memory& memory, const Shared& shared, int index,
                                     std::uint32_t first_item) {
  constexpr int kCount = items_per_lane(kMover);
  const Slice& slice = shared.slices[index];
  const Chunk<std::uint32_t, kCount> chunk(shared, index, first_item);
  Item items[kCount] = {};
  if (slice.operation.code != Operation::kFill) {
    load_items(memory, chunk, slice.src, slice.src_size, items);
  }
  convert(slice.operation, items);
  const Address first = slice.dst;
  with_word<Item>(slice.dst_size, [&](auto word) {
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      memory.store(chunk.has(i), first + chunk.dst(i), static_cast<decltype(word)>(items[i]));
    }
  });
}

template <class Memory>
RESTRIDE_HOST_DEVICE void spread_items(Memory& memory, const Shared& shared, int index,
                                       std::uint32_t first_item) {
  constexpr int kCount = items_per_lane(Slice::kSpread);
  const Slice& slice = shared.slices[index];
  const Chunk<std::uint32_t, kCount> chunk(shared, index, first_item);
  std::uint32_t items[kCount];
  load_items(memory, chunk, slice.src, 4, items);
  convert_words(slice.operation, items);
  const Address first = slice.dst;
  const std::int64_t part_step = slice.part_step;
  const auto store = [&](auto part) {
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      RESTRIDE_UNROLL
      for (int k = 0; k < static_cast<int>(4 / sizeof part); ++k) {
        memory.store(chunk.has(i), first + (chunk.dst(i) + k * part_step),
                     static_cast<decltype(part)>(items[i] >> 8 * sizeof part * k));
      }
    }
  };
  slice.dst_size == 1 ? store(std::uint8_t{}) : store(std::uint16_t{});
}

/// The other half of the byte belongs to another launch, so no two threads write one byte.
template <class Memory>
RESTRIDE_HOST_DEVICE void move_nibble(Memory& memory, const Operation& operation, Address src,
                                      Address dst) {
  if ((dst & 1) != (operation.code == Operation::kHighNibbles)) return;
  const unsigned byte = memory.template load<std::uint8_t>(!operation.fills(), src >> 1);
  const unsigned value = ((byte >> 4 * (src & 1) & operation.keep) ^ operation.flip) & 0xf;
  const int shift = 4 * static_cast<int>(dst & 1);
  const unsigned other = memory.template load<std::uint8_t>(true, dst >> 1) & 0xf0 >> shift;
  memory.store(true, dst >> 1, static_cast<std::uint8_t>(other | value << shift));
}

template <class Memory>
RESTRIDE_HOST_DEVICE void move_any(Memory& memory, const Shared& shared, int index,
                                   std::uint32_t item) {
  const Chunk<std::uint64_t, 1> chunk(shared, index, item);
  if (!chunk.has(0)) return;
  const Slice& slice = shared.slices[index];
  const Operation& operation = slice.operation;
  const Address src = slice.src + chunk.src(0);
  const Address dst = slice.dst + chunk.dst(0);
  if (operation.takes_nibbles()) return move_nibble(memory, operation, src, dst);
  const Vector value =
      operation.code == Operation::kFill ? Vector{} : load_any(memory, src, slice.src_size);
  store_any(memory, dst, slice.dst_size, convert_any(operation, value));
}

}  // namespace restride::cuda

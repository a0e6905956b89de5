#pragma once

#include <cstdint>

#include "cuda/phases/convert.h"
#include "cuda/phases/slice.h"

// How the movers reach memory. Addresses are generic, so the same code fills the stage, empties it,
// and copies past it.
//
// A `Memory` has `load<T>(active, address)` and `store(active, address, value)`, which do nothing
// for a lane that is not active. Tests watch the accesses through it.

namespace restride::cuda {

/// A warp moves a slice in chunks. Neighbouring lanes take neighbouring items, and a lane issues
/// all its loads of a chunk before it uses the first: 1 KiB or more in flight per warp, for items
/// of 4 bytes and up.
RESTRIDE_HOST_DEVICE constexpr int items_per_lane(Slice::Mover mover) {
  if (mover == Slice::kNarrow || mover == Slice::kSpread) return 8;
  return mover == Slice::kVector || mover == Slice::kWide || mover == Slice::kAddCells ? 4 : 1;
}

/// The items of one chunk that fall to one lane, as offsets from the slice's first. `Offset` is
/// unsigned, since its terms may wrap.
template <class Offset, int kCount>
class Chunk {
 public:
  RESTRIDE_HOST_DEVICE Chunk(const Shared& shared, int index, std::uint32_t first_item)
      : left_(static_cast<int>(shared.items[index] - first_item)) {
    const Slice& slice = shared.slices[index];
    std::uint32_t wraps[kCount];
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      wraps[i] = first_item + i * kLanes;
      src_[i] = wraps[i] * static_cast<Offset>(slice.src_step);
      dst_[i] = wraps[i] * static_cast<Offset>(slice.dst_step);
    }
    const int end = slice.first_carry + slice.carry_count;
    RESTRIDE_NO_UNROLL
    for (int k = slice.first_carry; k < end; ++k) {
      const Carry& carry = shared.carries[k];
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        wraps[i] = high_product(wraps[i] + carry.start, carry.multiplier);
        src_[i] += wraps[i] * static_cast<Offset>(carry.src_delta);
        dst_[i] += wraps[i] * static_cast<Offset>(carry.dst_delta);
      }
    }
  }

  RESTRIDE_HOST_DEVICE bool has(int i) const { return i * kLanes < left_; }
  RESTRIDE_HOST_DEVICE auto src(int i) const { return std::make_signed_t<Offset>(src_[i]); }
  RESTRIDE_HOST_DEVICE auto dst(int i) const { return std::make_signed_t<Offset>(dst_[i]); }

 private:
  int left_;
  Offset src_[kCount];
  Offset dst_[kCount];
};

/// Calls `function` with a value of the unsigned type of `size` bytes. Only an `Item` of 4 bytes
/// may be wider than that.
template <class Item, class Function>
RESTRIDE_HOST_DEVICE void with_word(int size, Function function) {
  if constexpr (sizeof(Item) == 4) {
    if (size == 1) return function(std::uint8_t{});
    if (size == 2) return function(std::uint16_t{});
  }
  function(Item{});
}

/// Reads up to 16 bytes at any alignment.
template <class Memory>
RESTRIDE_HOST_DEVICE Vector load_any(Memory& memory, Address address, int size) {
  const auto width = static_cast<int>(lowest_bit(address | size | 4));
  Vector item = {};
  RESTRIDE_NO_UNROLL
  for (int offset = 0; offset < size; offset += width) {
    std::uint64_t part = 0;
    with_word<std::uint32_t>(width, [&](auto word) {
      part = memory.template load<decltype(word)>(true, address + offset);
    });
    part <<= 8 * (offset & 7);
    item = offset < 8 ? Vector{item.low | part, 0} : Vector{item.low, item.high | part};
  }
  return item;
}

template <class Memory>
RESTRIDE_HOST_DEVICE void store_any(Memory& memory, Address address, int size, Vector item) {
  const auto width = static_cast<int>(lowest_bit(address | size | 4));
  RESTRIDE_NO_UNROLL
  for (int offset = 0; offset < size; offset += width) {
    const std::uint64_t part = (offset < 8 ? item.low : item.high) >> 8 * (offset & 7);
    with_word<std::uint32_t>(width, [&](auto word) {
      memory.store(true, address + offset, static_cast<decltype(word)>(part));
    });
  }
}

}  // namespace restride::cuda

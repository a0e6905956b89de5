#pragma once

#include <cstdint>

#include "cuda/arguments.h"
#include "cuda/kernel/convert.h"

// How the movers reach memory. Addresses are generic, so the same code fills a block's scratch,
// flushes it, and copies past it.
//
// A `Memory` has `load<T>(bytes, address)` and `store(active, address, value)`. Bit i of `bytes` is
// set if the thread needs byte i of the value. A thread that needs none loads nothing, and one that
// is not active stores nothing. `store_in_scratch` is a cheaper `store` for an address
// that is known to lie there. Tests watch the accesses through these.

namespace restride::cuda {

RESTRIDE_HOST_DEVICE inline Address address_of(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

template <class T>
RESTRIDE_HOST_DEVICE T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

RESTRIDE_HOST_DEVICE inline std::uint32_t lowest_bit(std::uint32_t bits) { return bits & -bits; }

/// `bits` is not 0.
RESTRIDE_HOST_DEVICE inline int trailing_zeros(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

RESTRIDE_HOST_DEVICE inline int count_bits(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/// `value`, with its origin hidden from the compiler. What follows from it is then computed anew
/// each time, instead of once before a loop and kept in registers, of which there are too few.
RESTRIDE_HOST_DEVICE inline std::uint32_t afresh(std::uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(value));
#endif
  return value;
}

/// Loads a whole value if `active`, and otherwise gives zero.
template <class T, class Memory>
RESTRIDE_HOST_DEVICE T load(Memory& memory, bool active, Address address) {
  return memory.template load<T>(active ? (1U << sizeof(T)) - 1 : 0, address);
}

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

/// `vector` with `part` ORed in from byte `offset` on. The part must not cross the middle.
RESTRIDE_HOST_DEVICE inline Vector with_part(Vector vector, int offset, std::uint64_t part) {
  part <<= 8 * (offset & 7);
  return offset < 8 ? Vector{vector.low | part, vector.high}
                    : Vector{vector.low, vector.high | part};
}

/// The bytes of `vector` from `offset` to the end of their half.
RESTRIDE_HOST_DEVICE inline std::uint64_t part_of(Vector vector, int offset) {
  return (offset < 8 ? vector.low : vector.high) >> 8 * (offset & 7);
}

/// Reads up to 16 bytes at any alignment.
template <class Memory>
RESTRIDE_HOST_DEVICE Vector load_any(Memory& memory, Address address, int size) {
  const auto width = static_cast<int>(lowest_bit(address | size | 4));
  Vector item = {};
  RESTRIDE_NO_UNROLL
  for (int offset = 0; offset < size; offset += width) {
    with_word<std::uint32_t>(width, [&](auto word) {
      item = with_part(item, offset, load<decltype(word)>(memory, true, address + offset));
    });
  }
  return item;
}

template <class Memory>
RESTRIDE_HOST_DEVICE void store_any(Memory& memory, Address address, int size, Vector item) {
  const auto width = static_cast<int>(lowest_bit(address | size | 4));
  RESTRIDE_NO_UNROLL
  for (int offset = 0; offset < size; offset += width) {
    with_word<std::uint32_t>(width, [&](auto word) {
      memory.store(true, address + offset, static_cast<decltype(word)>(part_of(item, offset)));
    });
  }
}

}  // namespace restride::cuda

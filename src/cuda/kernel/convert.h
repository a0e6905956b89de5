#pragma once

#include <cstdint>
#include <type_traits>

#include "core/cell_ops.h"
#include "cuda/operation.h"

// What an Operation does to values in registers.

#ifdef __CUDA_ARCH__
#define RESTRIDE_UNROLL _Pragma("unroll")
#define RESTRIDE_NO_UNROLL _Pragma("unroll 1")
#define RESTRIDE_NO_INLINE __noinline__
#else
#define RESTRIDE_UNROLL
#define RESTRIDE_NO_UNROLL
#define RESTRIDE_NO_INLINE
#endif

namespace restride::cuda {

struct alignas(16) Vector {
  std::uint64_t low;
  std::uint64_t high;
};

/// The registers must have indexes that are known when compiling, so every choice is made outside
/// this loop.
template <class Word, int kCount, class Function>
RESTRIDE_HOST_DEVICE void transform(Word (&words)[kCount], Function function) {
  RESTRIDE_UNROLL
  for (int i = 0; i < kCount; ++i) words[i] = function(words[i]);
}

template <class Function, int kCount>
RESTRIDE_HOST_DEVICE void transform(Vector (&vectors)[kCount], Function function) {
  RESTRIDE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    vectors[i] = {function(vectors[i].low), function(vectors[i].high)};
  }
}

/// Negates each of the integers whose top bits are `tops`. No borrow passes from one to the next.
template <class Word>
RESTRIDE_HOST_DEVICE Word negate_integers(Word word, Word tops) {
  return (tops - (word & ~tops)) ^ (~word & tops);
}

template <class Item>
using WordOf = std::conditional_t<sizeof(Item) == 4, std::uint32_t, std::uint64_t>;

template <class Item, int kCount>
RESTRIDE_HOST_DEVICE void apply_masks(const Operation& operation, Item (&items)[kCount]) {
  using Word = WordOf<Item>;
  const auto keep = static_cast<Word>(operation.keep);
  const auto flip = static_cast<Word>(operation.flip);
  transform(items, [&](Word word) { return (word & keep) ^ flip; });
}

/// For an operation that takes words, and for the masks of a cast.
template <class Item, int kCount>
RESTRIDE_HOST_DEVICE void convert_words(const Operation& operation, Item (&items)[kCount]) {
  using Word = WordOf<Item>;
  const auto flip = static_cast<Word>(operation.flip);
  if (operation.code == Operation::kIntegerNeg || operation.code == Operation::kIntegerAbs) {
    // Neg treats every integer as abs treats a negative one.
    const Word always = operation.code == Operation::kIntegerNeg ? flip : 0;
    const int top = 8 * operation.dst_size - 1;
    transform(items, [&](Word word) {
      const Word signs = (word & flip) | always;
      const Word negative = (signs << 1) - (signs >> top);
      return (word & ~negative) | (negate_integers(word, flip) & negative);
    });
  } else {
    apply_masks(operation, items);
  }
}

// The GPU's conversions of float16 drop the sign and payload of a NaN, so those go by hand.

RESTRIDE_HOST_DEVICE inline std::uint32_t widen_float16(std::uint32_t half) {
  if ((half & 0x7fff) > 0x7c00) return (half & 0x8000) << 16 | 0x7f800000 | (half & 0x3ff) << 13;
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(half)));
#else
  const float value = decode(minifloat_of(DType::kFloat16), half);
#endif
  return bits_as<std::uint32_t>(value);
}

RESTRIDE_HOST_DEVICE inline std::uint32_t round_to_float16(std::uint32_t bits) {
  if ((bits & 0x7fffffff) > 0x7f800000) {
    const std::uint32_t payload = bits >> 13 & 0x3ff;
    return (bits >> 16 & 0x8000) | 0x7c00 | (payload == 0 ? 1 : payload);
  }
#ifdef __CUDA_ARCH__
  std::uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(bits_as<float>(bits)));
  return half;
#else
  return encode(minifloat_of(DType::kFloat16), widened_bits(bits_as<float>(bits)));
#endif
}

RESTRIDE_HOST_DEVICE inline std::uint32_t round_to_bfloat16(std::uint32_t bits) {
  if ((bits & 0x7fffffff) > 0x7f800000) return (bits >> 16 & 0x8000) | 0x7fc0;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The two halves of kFloatCast, on one cell per word.

template <int kCount>
RESTRIDE_HOST_DEVICE void widen_to_floats(const Operation& operation,
                                          std::uint32_t (&cells)[kCount]) {
  using Bits = std::uint32_t;
  if (operation.from == DType::kFloat16) {
    transform(cells, [](Bits cell) { return widen_float16(cell); });
  } else if (operation.from == DType::kBFloat16) {
    transform(cells, [](Bits cell) { return cell << 16; });
  } else if (is_unsigned_integer(operation.from)) {
    transform(cells, [](Bits cell) { return bits_as<Bits>(static_cast<float>(cell)); });
  } else if (is_signed_integer(operation.from)) {
    const int spare = 32 - 8 * operation.src_size;
    transform(cells, [&](Bits cell) {
      return bits_as<Bits>(static_cast<float>(static_cast<std::int32_t>(cell << spare) >> spare));
    });
  }
}

template <int kCount>
RESTRIDE_HOST_DEVICE void round_floats(const Operation& operation, std::uint32_t (&cells)[kCount]) {
  using Bits = std::uint32_t;
  if (operation.to == DType::kFloat16) {
    transform(cells, [](Bits cell) { return round_to_float16(cell); });
  } else if (operation.to == DType::kBFloat16) {
    transform(cells, [](Bits cell) { return round_to_bfloat16(cell); });
  }
}

/// For any operation but kCellOps, which must take words unless the items have 32 bits.
template <class Item, int kCount>
RESTRIDE_HOST_DEVICE void convert(const Operation& operation, Item (&items)[kCount]) {
  if constexpr (sizeof(Item) == 4) {
    if (operation.code == Operation::kFloatCast) {
      widen_to_floats(operation, items);
      round_floats(operation, items);
    }
  }
  convert_words(operation, items);
}

/// Any operation on one item. It holds every cast, so it is compiled only once.
RESTRIDE_NO_INLINE RESTRIDE_HOST_DEVICE inline Vector convert_any(const Operation& operation,
                                                                  Vector item) {
  if (operation.takes_words()) {
    Vector vectors[] = {item};
    convert(operation, vectors);
    return vectors[0];
  }
  if (operation.code == Operation::kFloatCast) {
    std::uint32_t words[] = {static_cast<std::uint32_t>(item.low)};
    convert(operation, words);
    return {words[0], 0};
  }
  alignas(Vector) unsigned char cell[kMaxNumberBytes];
  store_unaligned(cell, item);
  DType::Kind kind = operation.from;
  RESTRIDE_NO_UNROLL
  for (const CellOp* next = operation.cell_ops.begin();;) {
    const bool listed = next != operation.cell_ops.end();
    if (!listed && kind == operation.to) return load_unaligned<Vector>(cell);
    const CellOp cell_op = listed ? *next++ : CellOp{CellOp::kCast, operation.to};
    if (cell_op.action == CellOp::kAbs && kind == DType::kComplex64) {
      // CUDA's hypotf() may be 3 ulps off.
      const double real = load_unaligned<float>(cell);
      const double imag = load_unaligned<float>(cell + 4);
      store_unaligned(cell, static_cast<float>(hypot(real, imag)));
    } else {
      apply_cell_op(cell_op, kind, DType(kind).size(), cell);
    }
    kind = cell_op.result;
  }
}

}  // namespace restride::cuda

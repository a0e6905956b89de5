#pragma once

#include "cpu/kernels/bfloat.h"
#include "cpu/kernels/families.h"

// What a kernel does with a vector once its cells are in order: it applies masks or a cast, and
// stores the result. The kernels that rearrange cells are templates over this, so a transpose or a
// shuffle with a common conversion is still one pass.

namespace restride::cpu::RESTRIDE_ISA {

template <class T>
using VectorsOf = typename VectorOf<T, kVectorBytes>::Type;

/// The Masks of a chunk of `kBytes`, in registers. Without `kCarries`, `add` and `top` must be 0.
template <int kBytes, bool kCarries = true>
class ChunkMasks {
 public:
  ChunkMasks() = default;

  /// For chunks that start `phase` bytes into a row, at a cell.
  explicit ChunkMasks(const Masks& masks, std::int64_t phase = 0)
      : keep_(load<Words>(masks.keep + phase % kLaneBytes)),
        flip_(load<Words>(masks.flip + phase % kLaneBytes)),
        add_(load<Words>(masks.add + phase % kLaneBytes)),
        top_(load<Words>(masks.top + phase % kLaneBytes)) {}

  [[gnu::always_inline]] Chunk<kBytes> operator()(Chunk<kBytes> chunk) const {
    const auto words = Words(chunk);
    const Words masked = (words & keep_) ^ flip_;
    return Chunk<kBytes>(kCarries ? Words((masked + add_) ^ (~words & top_)) : masked);
  }

 private:
  using Words = typename WordsOf<kBytes>::Type;

  Words keep_;
  Words flip_;
  Words add_;
  Words top_;
};

/// Quarter or half number `kPart` of a vector's cells, each in the upper or the lower bytes of a
/// 32-bit word whose other bytes are zero.
template <int kCellBytes, int kPart, bool kUpper, int... kByte>
[[gnu::always_inline]] inline Vector spread_to_words(Vector cells, Indexes<kByte...> /*bytes*/) {
  constexpr int kFirst = kPart * kVectorBytes * kCellBytes / 4;
  constexpr int kSkipped = kUpper ? 4 - kCellBytes : 0;
  constexpr Vector kIndexes = {static_cast<std::uint8_t>(
      kByte % 4 < kSkipped || kByte % 4 >= kSkipped + kCellBytes
          ? kNoByte
          : kFirst % kLaneBytes + kByte / 4 * kCellBytes + kByte % 4 - kSkipped)...};
  const Vector lane = __builtin_shufflevector(
      cells, cells, (kFirst / kLaneBytes * kLaneBytes + kByte % kLaneBytes)...);
  return look_up(lane, kIndexes);
}

/// The hardware's conversions would make a NaN quiet, so a vector with one takes the cell kernel.
[[gnu::cold, gnu::noinline]] inline void cast_with_nan(char* dst, Vector cells, CellType from,
                                                       CellType to) {
  const std::int64_t count = kVectorBytes / (from == CellType::kFloat16 ? 2 : 4);
  cast_kernel(from, to)(dst, reinterpret_cast<const char*>(&cells),
                        {{1, 0, 0}, {1, 0, 0}, {count, 0, 0}}, nullptr);
}

constexpr bool is_masks(Finish finish) {
  return finish == Finish::kMasks || finish == Finish::kCarryingMasks;
}

/// The size of the cells that a cast reads. It is 0 for the other finishes, which take any cells.
constexpr int src_bytes_of(Finish finish) {
  switch (finish) {
    case Finish::kNone:
    case Finish::kMasks:
    case Finish::kCarryingMasks: return 0;
    case Finish::kUInt8ToFloat:
    case Finish::kInt8ToFloat: return 1;
    case Finish::kUInt16ToFloat:
    case Finish::kInt16ToFloat:
    case Finish::kHalfToFloat:
    case Finish::kBFloatToFloat: return 2;
    case Finish::kInt32ToFloat:
    case Finish::kFloatToHalf:
    case Finish::kFloatToBFloat: return 4;
    case Finish::kDoubleToFloat: return 8;
  }
  return 0;
}

/// Finishes vectors and stores them.
template <Finish kFinish>
class Store {
 public:
  Store() = default;

  /// `masks` is read only if the finish has any.
  explicit Store(const Masks* masks) {
    if constexpr (is_masks(kFinish)) masks_ = Applied(*masks);
  }

  [[gnu::always_inline]] void operator()(char* dst, Vector cells) const {
    if constexpr (kFinish == Finish::kNone) {
      store(dst, cells);
    } else if constexpr (is_masks(kFinish)) {
      store(dst, masks_(cells));
    } else if constexpr (kFinish == Finish::kHalfToFloat) {
      if (widen_halves(dst, cells)) return;
      cast_with_nan(dst, cells, CellType::kFloat16, CellType::kFloat32);
    } else if constexpr (kFinish == Finish::kFloatToHalf) {
      if (narrow_to_halves(dst, cells)) return;
      cast_with_nan(dst, cells, CellType::kFloat32, CellType::kFloat16);
    } else if constexpr (kFinish == Finish::kFloatToBFloat) {
      const auto codes = rounded_to_bfloat<Integers>(VectorsOf<std::uint32_t>(cells));
      store(dst, __builtin_convertvector(codes, VectorOf<std::uint16_t, kVectorBytes / 2>::Type));
    } else if constexpr (kFinish == Finish::kDoubleToFloat) {
      using HalfOfFloats = VectorOf<float, kVectorBytes / 2>::Type;
      store(dst, __builtin_convertvector(VectorsOf<double>(cells), HalfOfFloats));
    } else {
      store_as_floats(dst, cells);
    }
  }

 private:
  using Applied = ChunkMasks<kVectorBytes, kFinish == Finish::kCarryingMasks>;
  using Integers = VectorsOf<std::int32_t>;

  template <int kPart = 0>
  [[gnu::always_inline]] static void store_as_floats(char* dst, Vector cells) {
    constexpr int kCellBytes = src_bytes_of(kFinish);
    constexpr bool kSigned = kFinish == Finish::kInt8ToFloat || kFinish == Finish::kInt16ToFloat;
    constexpr bool kUpper = kSigned || kFinish == Finish::kBFloatToFloat;
    auto words = Integers(cells);
    if constexpr (kCellBytes < 4) {
      words = Integers(spread_to_words<kCellBytes, kPart, kUpper>(cells, kEachByte));
    }
    if constexpr (kSigned) words >>= 8 * (4 - kCellBytes);
    if constexpr (kFinish == Finish::kBFloatToFloat) {
      store(dst + kPart * kVectorBytes, words);
    } else {
      store(dst + kPart * kVectorBytes, __builtin_convertvector(words, VectorsOf<float>));
    }
    if constexpr (kPart + 1 < 4 / kCellBytes) store_as_floats<kPart + 1>(dst, cells);
  }

  Applied masks_ = {};
};

/// Returns `instance.template operator()<finish>()`, which picks a kernel's instance for a finish.
template <class Result, int kFinish = 0, class Instance>
Result for_finish(Finish finish, Instance instance) {
  if constexpr (kFinish < static_cast<int>(kLastFinish)) {
    if (static_cast<int>(finish) > kFinish)
      return for_finish<Result, kFinish + 1>(finish, instance);
  }
  return instance.template operator()<static_cast<Finish>(kFinish)>();
}

}  // namespace restride::cpu::RESTRIDE_ISA

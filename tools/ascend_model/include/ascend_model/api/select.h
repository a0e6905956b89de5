#pragma once

// Comparisons, which make a mask of one bit per element, and Select, which consumes one.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ascend_model/api/vector_instruction.h"

namespace AscendC {

enum class CMPMODE : std::uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : std::uint8_t {
  VSEL_CMPMASK_SPR,
  VSEL_TENSOR_SCALAR_MODE,
  VSEL_TENSOR_TENSOR_MODE,
};

}  // namespace AscendC

namespace ascend_model {

inline constexpr std::int64_t kRepeatBytes = 256;
/// On A2, Select keeps this much at the top of the Unified Buffer in two of its modes.
inline constexpr std::int64_t kSelectScratchBytes = 8 << 10;

/// A source of `count` elements that is a tensor, or one value for all.
template <class T>
class Operand {
 public:
  Operand(VectorInstruction& instruction, const AscendC::LocalTensor<T>& tensor, std::int64_t count,
          UbAddress result, std::int64_t result_bytes)
      : data_(instruction.touch(tensor.address(), {count * kSizeOf<T>}, Access::kRead)) {
    instruction.check_in_place(result, result_bytes, tensor.address(), count * kSizeOf<T>);
  }
  Operand(VectorInstruction& /*instruction*/, T value, std::int64_t /*count*/, UbAddress /*result*/,
          std::int64_t /*result_bytes*/)
      : value_(value) {}

  T operator[](std::int64_t i) const { return data_ ? load_element<T>(data_, i) : value_; }

 private:
  const std::uint8_t* data_ = nullptr;
  T value_{};
};

template <class T>
bool holds(T a, AscendC::CMPMODE mode, T b) {
  switch (mode) {
    case AscendC::CMPMODE::LT: return a < b;
    case AscendC::CMPMODE::GT: return a > b;
    case AscendC::CMPMODE::EQ: return a == b;
    case AscendC::CMPMODE::LE: return a <= b;
    case AscendC::CMPMODE::GE: return a >= b;
    default: return a != b;
  }
}

template <class T, class Second>
void compare(const char* name, UbAddress mask, const AscendC::LocalTensor<T>& first,
             const Second& second, AscendC::CMPMODE mode, std::int64_t count, Site site) {
  VectorInstruction instruction(name, count, site);
  check_dtype(instruction, dtype_of<T>(),
              {kF16 | kF32 | (mode == AscendC::CMPMODE::EQ ? kI32 : 0), kIntegers | kBf16});
  instruction.check_multiple("a length in bytes", count * kSizeOf<T>, kRepeatBytes);
  count -= count % (kRepeatBytes / kSizeOf<T>);
  if (count == 0) return;
  const Operand<T> a(instruction, first, count, mask, count / 8);
  const Operand<T> b(instruction, second, count, mask, count / 8);
  std::uint8_t* out = instruction.touch(mask, {count / 8}, Access::kWrite);
  for (std::int64_t byte = 0; out != nullptr && byte < count / 8; ++byte) {
    int bits = 0;
    for (int bit = 0; bit < 8; ++bit)
      bits |= holds(a[8 * byte + bit], mode, b[8 * byte + bit]) << bit;
    out[byte] = static_cast<std::uint8_t>(bits);
  }
}

template <class T, class U, class Second>
void select(UbAddress dst, const AscendC::LocalTensor<U>& mask,
            const AscendC::LocalTensor<T>& first, const Second& second, AscendC::SELMODE mode,
            std::int64_t count, Site site) {
  VectorInstruction instruction("Select", count, site);
  check_dtype(instruction, dtype_of<T>(), {kF16 | kF32, kIntegers | kBf16});
  check_dtype(instruction, dtype_of<U>(), {kUnsigned});
  const bool repeats_mask = mode == AscendC::SELMODE::VSEL_CMPMASK_SPR;
  const std::int64_t reserved = instruction.core().ub.reserved_bytes();
  if (instruction.chip() == Chip::kA2 && !repeats_mask &&
      reserved + kSelectScratchBytes > ub_capacity(Chip::kA2)) {
    instruction.raise(Rule::kUbCapacity, text("needs the top ", kSelectScratchBytes,
                                              " bytes on A2, but the buffers take ", reserved));
  }
  if (count == 0) return;
  const std::int64_t period = repeats_mask ? std::min(count, kRepeatBytes / kSizeOf<T>) : count;
  const std::uint8_t* bits = instruction.touch(mask.address(), {(period + 7) / 8}, Access::kRead);
  const Operand<T> a(instruction, first, count, dst, count * kSizeOf<T>);
  const Operand<T> b(instruction, second, count, dst, count * kSizeOf<T>);
  std::uint8_t* out = instruction.touch(dst, {count * kSizeOf<T>}, Access::kWrite);
  for (std::int64_t i = 0; out != nullptr && bits != nullptr && i < count; ++i) {
    store_element(out, i, (bits[i % period / 8] >> (i % period % 8) & 1) != 0 ? a[i] : b[i]);
  }
}

}  // namespace ascend_model

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& mask, const LocalTensor<T>& a, const LocalTensor<T>& b,
             CMPMODE mode, std::uint32_t count,
             ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::compare("Compare", mask.address(), a, b, mode, count, site);
}

template <class T, class U>
void Compares(const LocalTensor<U>& mask, const LocalTensor<T>& a, std::type_identity_t<T> b,
              CMPMODE mode, std::uint32_t count,
              ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::compare("Compares", mask.address(), a, b, mode, count, site);
}

template <class T, class U>
void CompareScalar(const LocalTensor<U>& mask, const LocalTensor<T>& a, std::type_identity_t<T> b,
                   CMPMODE mode, std::uint32_t count,
                   ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::compare("CompareScalar", mask.address(), a, b, mode, count, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& mask, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, std::uint32_t count,
            ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::select(dst.address(), mask, a, b, mode, count, site);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& mask, const LocalTensor<T>& a,
            std::type_identity_t<T> b, SELMODE mode, std::uint32_t count,
            ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::select(dst.address(), mask, a, b, mode, count, site);
}

}  // namespace AscendC

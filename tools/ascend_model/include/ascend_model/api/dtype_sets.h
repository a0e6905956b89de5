#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "ascend_model/api/scalar_types.h"
#include "ascend_model/machine/instruction.h"

namespace ascend_model {

/// A set of element types, one bit each.
using Dtypes = std::uint32_t;

inline constexpr Dtypes kI8 = 1 << 0, kI16 = 1 << 1, kI32 = 1 << 2, kI64 = 1 << 3;
inline constexpr Dtypes kU8 = 1 << 4, kU16 = 1 << 5, kU32 = 1 << 6, kU64 = 1 << 7;
inline constexpr Dtypes kF16 = 1 << 8, kBf16 = 1 << 9, kF32 = 1 << 10, kF64 = 1 << 11;
inline constexpr Dtypes kBool = 1 << 12, kFp4 = 1 << 13, kOtherDtype = 1 << 14;
inline constexpr Dtypes kUnsigned = kU8 | kU16 | kU32 | kU64;
inline constexpr Dtypes kIntegers = kI8 | kI16 | kI32 | kI64 | kUnsigned;
inline constexpr Dtypes kFloats = kF16 | kBf16 | kF32;

template <class T>
constexpr Dtypes dtype_of() {
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_integral_v<T>) return (std::is_signed_v<T> ? kI8 : kU8) * sizeof(T);
  if (std::is_same_v<T, half>) return kF16;
  if (std::is_same_v<T, bfloat16_t>) return kBf16;
  if (std::is_same_v<T, float>) return kF32;
  if (std::is_same_v<T, double>) return kF64;
  if (std::is_same_v<T, fp4x2_e2m1_t> || std::is_same_v<T, fp4x2_e1m2_t>) return kFp4;
  return kOtherDtype;
}

/// Whether the model can compute with T. No chip computes with the others.
template <class T>
inline constexpr bool kIsNumber = (dtype_of<T>() & (kIntegers | kFloats)) != 0;

constexpr const char* dtype_name(Dtypes dtype) {
  constexpr const char* kNames[] = {"int8",   "int16",  "int32",  "int64", "uint8",
                                    "uint16", "uint32", "uint64", "half",  "bfloat16",
                                    "float",  "double", "bool",   "fp4x2", "this type"};
  return kNames[std::countr_zero(dtype)];
}

/// The types that an instruction takes.
struct DtypeSupport {
  constexpr Dtypes on(Chip chip) const { return chip == Chip::kA2 ? a2 : a2 | added_by_950; }

  Dtypes a2 = 0;
  Dtypes added_by_950 = 0;
};

inline void check_dtype(const Instruction& instruction, Dtypes dtype, DtypeSupport support) {
  if ((support.on(instruction.chip()) & dtype) != 0) return;
  instruction.raise(Rule::kDtype,
                    text("does not take ", dtype_name(dtype), " on ", name_of(instruction.chip())));
}

}  // namespace ascend_model

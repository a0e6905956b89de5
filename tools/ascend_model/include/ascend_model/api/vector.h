#pragma once

// The element-wise vector instructions, in their count forms.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "ascend_model/api/vector_instruction.h"

namespace ascend_model {

inline constexpr Dtypes kA2Arithmetic = kI16 | kI32 | kF16 | kF32;
inline constexpr DtypeSupport kAddTypes = {kA2Arithmetic, kIntegers | kBf16};
inline constexpr DtypeSupport kMulTypes = {kA2Arithmetic, kU16 | kU32 | kI64 | kU64 | kBf16};
inline constexpr DtypeSupport kDivTypes = {kF16 | kF32, kIntegers & ~(kI8 | kU8)};
inline constexpr DtypeSupport kMulsTypes = {kA2Arithmetic, kI64 | kU64 | kBf16};
inline constexpr DtypeSupport kAddsTypes = {kA2Arithmetic, kI8 | kU8 | kI64 | kU64 | kBf16};
inline constexpr DtypeSupport kAbsTypes = {kF16 | kF32, kIntegers & ~kUnsigned};
inline constexpr DtypeSupport kNegTypes = {0, kAbsTypes.on(Chip::k950)};
inline constexpr DtypeSupport kMathTypes = {kF16 | kF32};
inline constexpr DtypeSupport kReciprocalTypes = {kF16 | kF32, kI64 | kU64};
inline constexpr DtypeSupport kLogicTypes = {kI16 | kU16, kIntegers};
inline constexpr DtypeSupport kNotTypes = {kI16 | kU16, kIntegers | kF16 | kF32};
inline constexpr DtypeSupport kShiftTypes = {kI16 | kU16 | kI32 | kU32, kIntegers};
inline constexpr DtypeSupport kDuplicateTypes = {kI16 | kU16 | kI32 | kU32 | kFloats,
                                                 kIntegers | kBool | kFp4};

/// `function` is only compiled for numbers, so that any other type is a finding like the rest.
template <class T, class Function, class... Sources>
void elementwise(const char* name, DtypeSupport types, std::int64_t count, Site site,
                 const AscendC::LocalTensor<T>& dst, const Function& function,
                 const Sources&... sources) {
  VectorInstruction instruction(name, count, site);
  check_dtype(instruction, dtype_of<T>(), types);
  if constexpr (kIsNumber<T>) instruction.map(dst, function, sources...);
}

/// Applies `function` to the bits of numbers of any type.
template <class T, class Function, class... More>
T on_bits(const Function& function, T first, More... more) {
  const auto bits_of = [](T value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    return bits;
  };
  const std::uint64_t result = function(bits_of(first), bits_of(more)...);
  return load_element<T>(reinterpret_cast<const std::uint8_t*>(&result), 0);
}

template <class T, class Function>
void shift(const char* name, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
           T bits, std::int64_t count, Site site, const Function& function) {
  VectorInstruction instruction(name, count, site);
  check_dtype(instruction, dtype_of<T>(), kShiftTypes);
  if constexpr ((dtype_of<T>() & kIntegers) != 0) {
    instruction.check_range("a shift", static_cast<std::int64_t>(bits), 0,
                            instruction.chip() == Chip::kA2 ? 8 * kSizeOf<T> : INT64_MAX);
    instruction.map(dst, [&](T x) { return function(x, bits); }, src);
  }
}

}  // namespace ascend_model

namespace AscendC {

// Each defines the instruction `Name`, whose result for the elements x and y is `expression`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ASCEND_MODEL_UNARY(Name, types, expression)                                    \
  template <class T>                                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, std::int32_t count,    \
            ascend_model::Site site = ascend_model::Site::here()) {                    \
    using namespace ascend_model;                                                      \
    elementwise(#Name, types, count, site, dst, [](auto x) { return expression; }, a); \
  }
#define ASCEND_MODEL_BINARY(Name, types, expression)                                              \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,          \
            std::int32_t count, ascend_model::Site site = ascend_model::Site::here()) {           \
    using namespace ascend_model;                                                                 \
    elementwise(#Name, types, count, site, dst, [](auto x, auto y) { return expression; }, a, b); \
  }
#define ASCEND_MODEL_WITH_SCALAR(Name, types, expression)                                  \
  template <class T>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, std::type_identity_t<T> y, \
            std::int32_t count, ascend_model::Site site = ascend_model::Site::here()) {    \
    using namespace ascend_model;                                                          \
    elementwise(#Name, types, count, site, dst, [y](auto x) { return expression; }, a);    \
  }
// NOLINTEND(bugprone-macro-parentheses)

ASCEND_MODEL_UNARY(Abs, kAbsTypes, ascend_model::magnitude(x))
ASCEND_MODEL_UNARY(Neg, kNegTypes, ascend_model::negate(x))
ASCEND_MODEL_UNARY(Exp, kMathTypes, std::exp(static_cast<double>(x)))
ASCEND_MODEL_UNARY(Ln, kMathTypes, std::log(static_cast<double>(x)))
ASCEND_MODEL_UNARY(Sqrt, kMathTypes, std::sqrt(static_cast<double>(x)))
ASCEND_MODEL_UNARY(Reciprocal, kReciprocalTypes, ascend_model::divide(decltype(x){1}, x))
ASCEND_MODEL_UNARY(Not, kNotTypes, ascend_model::on_bits(std::bit_not<>(), x))
ASCEND_MODEL_BINARY(Add, kAddTypes, ascend_model::add(x, y))
ASCEND_MODEL_BINARY(Sub, kAddTypes, ascend_model::subtract(x, y))
ASCEND_MODEL_BINARY(Max, kAddTypes, ascend_model::larger(x, y))
ASCEND_MODEL_BINARY(Min, kAddTypes, ascend_model::smaller(x, y))
ASCEND_MODEL_BINARY(Mul, kMulTypes, ascend_model::multiply(x, y))
ASCEND_MODEL_BINARY(Div, kDivTypes, ascend_model::divide(x, y))
ASCEND_MODEL_BINARY(And, kLogicTypes, ascend_model::on_bits(std::bit_and<>(), x, y))
ASCEND_MODEL_BINARY(Or, kLogicTypes, ascend_model::on_bits(std::bit_or<>(), x, y))
ASCEND_MODEL_WITH_SCALAR(Adds, kAddsTypes, ascend_model::add(x, y))
ASCEND_MODEL_WITH_SCALAR(Maxs, kAddsTypes, ascend_model::larger(x, y))
ASCEND_MODEL_WITH_SCALAR(Mins, kAddsTypes, ascend_model::smaller(x, y))
ASCEND_MODEL_WITH_SCALAR(Muls, kMulsTypes, ascend_model::multiply(x, y))
#undef ASCEND_MODEL_UNARY
#undef ASCEND_MODEL_BINARY
#undef ASCEND_MODEL_WITH_SCALAR

template <class T>
void ShiftLeft(const LocalTensor<T>& dst, const LocalTensor<T>& a, std::type_identity_t<T> bits,
               std::int32_t count, ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::shift("ShiftLeft", dst, a, bits, count, site,
                      [](auto x, auto y) { return ascend_model::shift_left(x, y); });
}

template <class T>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& a, std::type_identity_t<T> bits,
                std::int32_t count, ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::shift("ShiftRight", dst, a, bits, count, site,
                      [](auto x, auto y) { return ascend_model::shift_right(x, y); });
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, std::type_identity_t<T> value, std::int32_t count,
               ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::VectorInstruction instruction("Duplicate", count, site);
  ascend_model::check_dtype(instruction, ascend_model::dtype_of<T>(),
                            ascend_model::kDuplicateTypes);
  instruction.map(dst, [value] { return value; });
}

}  // namespace AscendC

#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "restride/dtype.h"

namespace restride {
namespace detail {

struct NoDType {};

/// The digits of a binary float's mantissa, which tell the formats apart. 0 for any other type.
template <class T>
inline constexpr int kFloatDigits = 0;
template <std::floating_point T>
inline constexpr int kFloatDigits<T> = std::numeric_limits<T>::digits;

// The standard library does not always count these among the floats. On ARM, g++ 12 defines the
// macro of _Float16 but has the type only in C.
#if defined(__FLT16_MANT_DIG__) && (defined(__clang__) || __GNUC__ > 12 || defined(__x86_64__))
template <>
inline constexpr int kFloatDigits<_Float16> = 11;
#endif
#ifdef __ARM_FP16_FORMAT_IEEE
template <>
inline constexpr int kFloatDigits<__fp16> = 11;
#endif
#ifdef __BFLT16_MANT_DIG__
template <>
inline constexpr int kFloatDigits<__bf16> = 8;
#endif

/// Integers go by size and sign, since `long` and `long long` are two types of one dtype.
constexpr DType integer_dtype(std::size_t bytes, bool is_signed) {
  switch (bytes) {
    case 1: return is_signed ? DType::kInt8 : DType::kUInt8;
    case 2: return is_signed ? DType::kInt16 : DType::kUInt16;
    case 4: return is_signed ? DType::kInt32 : DType::kUInt32;
    default: return is_signed ? DType::kInt64 : DType::kUInt64;
  }
}

template <class T>
constexpr auto built_in_dtype() {
  if constexpr (std::same_as<T, bool>) {
    return DType(DType::kBool);
  } else if constexpr (std::same_as<T, std::byte> || (std::integral<T> && sizeof(T) <= 8)) {
    return integer_dtype(sizeof(T), std::is_signed_v<T>);
  } else if constexpr (kFloatDigits<T> == 8) {
    return DType(DType::kBFloat16);
  } else if constexpr (kFloatDigits<T> == 11) {
    return DType(DType::kFloat16);
  } else if constexpr (kFloatDigits<T> == 24) {
    return DType(DType::kFloat32);
  } else if constexpr (kFloatDigits<T> == 53) {
    return DType(DType::kFloat64);
  } else if constexpr (std::same_as<T, std::complex<float>>) {
    return DType(DType::kComplex64);
  } else if constexpr (std::same_as<T, std::complex<double>>) {
    return DType(DType::kComplex128);
  } else {
    return NoDType();
  }
}

}  // namespace detail

/// The dtype of a C++ type: of bool, std::byte, the integers, the floats of 16 to 64 bits, and the
/// std::complex of float and double. Specialise it for any other type, before its first use:
///
///     template <>
///     inline constexpr restride::DType restride::kDTypeOf<Eigen::half> = DType::kFloat16;
template <class T>
inline constexpr auto kDTypeOf = detail::built_in_dtype<T>();

}  // namespace restride

#pragma once

#include <cstdint>
#include <cstring>

#include "core/minifloat.h"

// The definition of every cast: load a cell as a Number, and store that as the other type. Vector
// kernels must give the same bits.

namespace restride {

/// Any cell's value, exactly. Floats stay in their own width so that none is rounded twice.
struct Number {
  enum Form {
    kSigned,
    kUnsigned,
    kHalf,  ///< A float16, held as a float.
    kFloat,
    kDouble,
  };

  Form form;
  std::uint64_t real;  ///< The bits of an int64, a uint64, a float or a double.
  std::uint64_t imag;
};

template <class T>
RESTRIDE_HOST_DEVICE inline T load_unaligned(const void* address) {
  T value;
  memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

template <class T>
RESTRIDE_HOST_DEVICE inline void store_unaligned(void* address, T value) {
  memcpy(address, &value, sizeof value);
}

namespace number_detail {

template <class T>
RESTRIDE_HOST_DEVICE inline Number load_signed(const void* cell) {
  return {Number::kSigned, static_cast<std::uint64_t>(std::int64_t{load_unaligned<T>(cell)}), 0};
}

template <class Bits>
RESTRIDE_HOST_DEVICE inline Number load_complex(Number::Form form, const void* cell) {
  const void* imag = static_cast<const char*>(cell) + sizeof(Bits);
  return {form, load_unaligned<Bits>(cell), load_unaligned<Bits>(imag)};
}

RESTRIDE_HOST_DEVICE inline Number from_float(float value, Number::Form form = Number::kFloat) {
  return {form, bits_as<std::uint32_t>(value), 0};
}

}  // namespace number_detail

/// One part of a number (its `real` or `imag`) as a float or a double.
template <class Float>
RESTRIDE_HOST_DEVICE inline Float part_as(Number::Form form, std::uint64_t part) {
  if (form == Number::kSigned) return static_cast<Float>(static_cast<std::int64_t>(part));
  if (form == Number::kUnsigned) return static_cast<Float>(part);
  if (form == Number::kDouble) return static_cast<Float>(bits_as<double>(part));
  const auto value = bits_as<float>(static_cast<std::uint32_t>(part));
  if constexpr (sizeof(Float) == 8) {
    if (form == Number::kHalf) return bits_as<double>(widened_bits(value));
  }
  return value;
}

/// Integers wrap; floats truncate and saturate, and NaN gives 0.
template <class Integer>
RESTRIDE_HOST_DEVICE inline Integer to_integer(const Number& number) {
  if (number.form <= Number::kUnsigned) return static_cast<Integer>(number.real);
  constexpr int kValueBits = 8 * sizeof(Integer) - (Integer(-1) < 0);
  constexpr auto kMax = static_cast<Integer>(~std::uint64_t{0} >> (64 - kValueBits));
  constexpr auto kMin = static_cast<Integer>(~kMax);
  const auto value = part_as<double>(number.form, number.real);
  if (value != value) return 0;
  if (value >= static_cast<double>(kMax)) return kMax;
  return value <= static_cast<double>(kMin) ? kMin : static_cast<Integer>(value);
}

/// `kind` is any type that holds one number in whole bytes.
RESTRIDE_HOST_DEVICE inline Number load_number(DType::Kind kind, const void* cell) {
  using namespace number_detail;
  const auto first_byte = load_unaligned<std::uint8_t>(cell);
  switch (kind) {
    case DType::kBool: return {Number::kUnsigned, first_byte != 0, 0};
    case DType::kInt8: return load_signed<std::int8_t>(cell);
    case DType::kInt16: return load_signed<std::int16_t>(cell);
    case DType::kInt32: return load_signed<std::int32_t>(cell);
    case DType::kInt64: return load_signed<std::int64_t>(cell);
    case DType::kUInt8: return {Number::kUnsigned, first_byte, 0};
    case DType::kUInt16: return {Number::kUnsigned, load_unaligned<std::uint16_t>(cell), 0};
    case DType::kUInt32: return {Number::kUnsigned, load_unaligned<std::uint32_t>(cell), 0};
    case DType::kUInt64: return {Number::kUnsigned, load_unaligned<std::uint64_t>(cell), 0};
    case DType::kFloat16:
      return from_float(decode(minifloat_of(kind), load_unaligned<std::uint16_t>(cell)),
                        Number::kHalf);
    case DType::kBFloat16:
      return {Number::kFloat, std::uint64_t{load_unaligned<std::uint16_t>(cell)} << 16, 0};
    case DType::kFloat32: return {Number::kFloat, load_unaligned<std::uint32_t>(cell), 0};
    case DType::kFloat64: return {Number::kDouble, load_unaligned<std::uint64_t>(cell), 0};
    case DType::kComplex64: return load_complex<std::uint32_t>(Number::kFloat, cell);
    case DType::kComplex128: return load_complex<std::uint64_t>(Number::kDouble, cell);
    case DType::kFloat8E8M0Fnu: return from_float(decode_e8m0(first_byte));
    default: return from_float(decode(minifloat_of(kind), first_byte));
  }
}

RESTRIDE_HOST_DEVICE inline void store_number(DType::Kind kind, const Number& number, void* cell) {
  const auto real_float = [&] { return part_as<float>(number.form, number.real); };
  const auto real_double = [&] { return part_as<double>(number.form, number.real); };
  char* bytes = static_cast<char*>(cell);
  switch (kind) {
    case DType::kBool:
      return store_unaligned(cell,
                             real_double() != 0 || part_as<double>(number.form, number.imag) != 0);
    case DType::kInt8: return store_unaligned(cell, to_integer<std::int8_t>(number));
    case DType::kInt16: return store_unaligned(cell, to_integer<std::int16_t>(number));
    case DType::kInt32: return store_unaligned(cell, to_integer<std::int32_t>(number));
    case DType::kInt64: return store_unaligned(cell, to_integer<std::int64_t>(number));
    case DType::kUInt8: return store_unaligned(cell, to_integer<std::uint8_t>(number));
    case DType::kUInt16: return store_unaligned(cell, to_integer<std::uint16_t>(number));
    case DType::kUInt32: return store_unaligned(cell, to_integer<std::uint32_t>(number));
    case DType::kUInt64: return store_unaligned(cell, to_integer<std::uint64_t>(number));
    case DType::kComplex64:
      store_unaligned(bytes + 4, part_as<float>(number.form, number.imag));
      [[fallthrough]];
    case DType::kFloat32: return store_unaligned(cell, real_float());
    case DType::kComplex128:
      store_unaligned(bytes + 8, part_as<double>(number.form, number.imag));
      [[fallthrough]];
    case DType::kFloat64: return store_unaligned(cell, real_double());
    case DType::kFloat8E8M0Fnu:
      return store_unaligned(cell, static_cast<std::uint8_t>(encode_e8m0(real_float())));
    default: break;
  }
  // NumPy rounds a double to float16 at once; ml_dtypes and PyTorch take theirs through a float.
  const bool direct = kind == DType::kFloat16 && number.form == Number::kDouble;
  const Minifloat format = minifloat_of(kind);
  const std::uint32_t code = encode(format, direct ? number.real : widened_bits(real_float()));
  if (format.sign() > 0x80) return store_unaligned(cell, static_cast<std::uint16_t>(code));
  store_unaligned(cell, static_cast<std::uint8_t>(code));
}

}  // namespace restride

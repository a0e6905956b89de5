#include "support/cell.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <variant>

namespace restride::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Holds any castable cell exactly.
using Number = std::variant<std::int64_t, std::uint64_t, std::complex<double>>;

/// A float of 16 bits or fewer with a sign, an exponent and a mantissa.
struct SmallFloat {
  enum Specials {
    kIeee,          ///< The top exponent holds infinities and NaNs.
    kFinite,        ///< No infinities; all ones is NaN.
    kUnsignedZero,  ///< No infinities; the bits of -0 are NaN.
  };

  std::uint64_t sign() const { return std::uint64_t{1} << (exponent_bits + mantissa_bits); }
  std::uint64_t top_exponent() const { return sign() - (std::uint64_t{1} << mantissa_bits); }

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;
};

SmallFloat format_of(DType dtype) {
  switch (dtype.kind()) {
    case DType::kFloat16: return {5, 10, 15, SmallFloat::kIeee};
    case DType::kBFloat16: return {8, 7, 127, SmallFloat::kIeee};
    case DType::kFloat8E4M3Fn: return {4, 3, 7, SmallFloat::kFinite};
    case DType::kFloat8E4M3Fnuz: return {4, 3, 8, SmallFloat::kUnsignedZero};
    case DType::kFloat8E5M2: return {5, 2, 15, SmallFloat::kIeee};
    default: return {5, 2, 16, SmallFloat::kUnsignedZero};
  }
}

double decode(const SmallFloat& format, std::uint64_t bits) {
  const std::uint64_t magnitude = bits & (format.sign() - 1);
  const double sign = magnitude == bits ? 1 : -1;
  if (format.specials == SmallFloat::kIeee && magnitude >= format.top_exponent()) {
    return magnitude == format.top_exponent() ? sign * kInfinity : kNan;
  }
  if (format.specials == SmallFloat::kFinite && magnitude == format.sign() - 1) return kNan;
  if (format.specials == SmallFloat::kUnsignedZero && bits == format.sign()) return kNan;
  const int one = 1 << format.mantissa_bits;
  const int exponent = static_cast<int>(magnitude) / one;
  const int units = static_cast<int>(magnitude) % one + (exponent > 0 ? one : 0);
  return sign * std::ldexp(units, std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

std::uint64_t encode(const SmallFloat& format, double value) {
  const bool unsigned_zero = format.specials == SmallFloat::kUnsignedZero;
  const std::uint64_t sign = std::signbit(value) ? format.sign() : 0;
  const std::uint64_t nan = unsigned_zero ? format.sign() : format.sign() - 1;
  if (std::isnan(value)) return nan;

  std::uint64_t magnitude = format.sign();
  if (std::isfinite(value)) {
    const int lowest = 1 - format.bias;
    const int exponent = value == 0 ? lowest : std::max(std::ilogb(value), lowest);
    const double units = std::rint(std::ldexp(std::fabs(value), format.mantissa_bits - exponent));
    magnitude = (static_cast<std::uint64_t>(exponent - lowest) << format.mantissa_bits) +
                static_cast<std::uint64_t>(units);
  }
  if (format.specials == SmallFloat::kIeee)
    return sign | std::min(magnitude, format.top_exponent());
  if (magnitude >= nan) return nan;
  return unsigned_zero && magnitude == 0 ? 0 : sign | magnitude;
}

/// e8m0 holds the powers of two from 2^-127 to 2^127. It rounds as in PyTorch: a tie goes up.
std::uint64_t encode_power_of_two(float value) {
  if (!std::isfinite(value) || value <= 0) return 0xff;
  if (value < 0x1p-126F) return value > 0x1p-127F ? 1 : 0;
  const int exponent = std::ilogb(value);
  return exponent + 127 + (std::ldexp(value, -exponent) >= 1.5F ? 1 : 0);
}

template <class T>
T load(const std::byte* cell) {
  T value;
  std::memcpy(&value, cell, sizeof value);
  return value;
}

template <class T>
void store(std::byte* cell, T value) {
  std::memcpy(cell, &value, sizeof value);
}

void store_bits(DType dtype, std::byte* cell, std::uint64_t bits) {
  for (int i = 0; i < dtype.size(); ++i) cell[i] = static_cast<std::byte>(bits >> (8 * i));
}

Number read_number(DType dtype, const std::byte* cell) {
  using Complex = std::complex<double>;
  switch (dtype.kind()) {
    case DType::kBool: return std::int64_t{*cell != std::byte{0}};
    case DType::kInt8: return std::int64_t{load<std::int8_t>(cell)};
    case DType::kInt16: return std::int64_t{load<std::int16_t>(cell)};
    case DType::kInt32: return std::int64_t{load<std::int32_t>(cell)};
    case DType::kInt64: return load<std::int64_t>(cell);
    case DType::kUInt8:
    case DType::kUInt16:
    case DType::kUInt32:
    case DType::kUInt64: return load_bits(dtype, cell);
    case DType::kFloat32: return Complex(load<float>(cell));
    case DType::kFloat64: return Complex(load<double>(cell));
    case DType::kComplex64: return Complex(load<float>(cell), load<float>(cell + 4));
    case DType::kComplex128: return Complex(load<double>(cell), load<double>(cell + 8));
    case DType::kFloat8E8M0Fnu:
      return Complex(*cell == std::byte{0xff} ? kNan
                                              : std::ldexp(1, std::to_integer<int>(*cell) - 127));
    default: return Complex(decode(format_of(dtype), load_bits(dtype, cell)));
  }
}

/// Rounds once, also from a 64-bit integer.
template <class Float>
Float real_part(const Number& number) {
  if (const auto* value = std::get_if<std::int64_t>(&number)) return static_cast<Float>(*value);
  if (const auto* value = std::get_if<std::uint64_t>(&number)) return static_cast<Float>(*value);
  return static_cast<Float>(std::get<std::complex<double>>(number).real());
}

double imaginary_part(const Number& number) {
  const auto* value = std::get_if<std::complex<double>>(&number);
  return value != nullptr ? value->imag() : 0;
}

/// Integers wrap, and floats saturate.
std::uint64_t integer_bits(const Number& number, DType dtype) {
  if (const auto* value = std::get_if<std::int64_t>(&number)) return *value;
  if (const auto* value = std::get_if<std::uint64_t>(&number)) return *value;
  const double value = std::trunc(real_part<double>(number));
  const bool is_signed = is_signed_integer(dtype);
  const int digits = static_cast<int>(8 * dtype.size()) - (is_signed ? 1 : 0);
  const std::uint64_t largest = ~std::uint64_t{0} >> (64 - digits);
  if (std::isnan(value) || (value < 0 && !is_signed)) return 0;
  if (std::fabs(value) >= std::ldexp(1, digits)) return value > 0 ? largest : ~largest;
  const auto magnitude = static_cast<std::uint64_t>(std::fabs(value));
  return value < 0 ? -magnitude : magnitude;
}

void write_number(const Number& number, DType dtype, std::byte* cell) {
  if (is_integer(dtype)) return store_bits(dtype, cell, integer_bits(number, dtype));
  const auto single = real_part<float>(number);
  const auto wide = real_part<double>(number);
  const double imaginary = imaginary_part(number);
  switch (dtype.kind()) {
    case DType::kBool: return store(cell, wide != 0 || imaginary != 0);
    case DType::kFloat32: return store(cell, single);
    case DType::kFloat64: return store(cell, wide);
    case DType::kComplex64: return store(cell, std::complex(single, static_cast<float>(imaginary)));
    case DType::kComplex128: return store(cell, std::complex(wide, imaginary));
    case DType::kFloat16: return store_bits(dtype, cell, encode(format_of(dtype), wide));
    // The rest round twice, through float32.
    case DType::kFloat8E8M0Fnu: return store_bits(dtype, cell, encode_power_of_two(single));
    default: return store_bits(dtype, cell, encode(format_of(dtype), single));
  }
}

/// The bits of a float's last byte that neg flips and abs clears.
std::byte sign_bits(DType dtype, std::byte last) {
  switch (dtype.kind()) {
    case DType::kFloat8E4M3Fnuz:
    case DType::kFloat8E5M2Fnuz:
    case DType::kFloat8E4M3B11Fnuz:
      return (last & std::byte{0x7f}) == std::byte{0} ? std::byte{0} : std::byte{0x80};
    case DType::kFloat6E2M3Fn:
    case DType::kFloat6E3M2Fn: return std::byte{0x20};
    case DType::kFloat4E2M1Fn:
    case DType::kFloat4Packed: return std::byte{0x08};
    case DType::kFloat4Pair: return std::byte{0x88};
    default: return std::byte{0x80};
  }
}

}  // namespace

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(DType::kOpaque);
  for (int kind = 0; kind < DType::kOpaque; ++kind) dtypes[kind] = DType::Kind(kind);
  for (const int bytes : {0, 3, 7, 12, 32, 67}) dtypes.push_back(DType::opaque(bytes));
  return dtypes;
}

bool is_castable(DType dtype) { return dtype.kind() <= DType::kFloat8E8M0Fnu; }

bool is_integer(DType dtype) {
  return dtype.kind() >= DType::kInt8 && dtype.kind() <= DType::kUInt64;
}

bool is_signed_integer(DType dtype) { return is_integer(dtype) && dtype.kind() <= DType::kInt64; }

bool is_complex(DType dtype) { return real_part_of(dtype) != dtype; }

bool has_neg(DType dtype) { return has_abs(dtype) && dtype != DType::kBool; }

bool has_abs(DType dtype) {
  return dtype.kind() != DType::kOpaque && dtype != DType::kFloat8E8M0Fnu;
}

DType real_part_of(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  if (dtype == DType::kComplex128) return DType::kFloat64;
  return dtype;
}

std::uint64_t load_bits(DType dtype, const std::byte* cell) {
  std::uint64_t bits = 0;
  for (int i = 0; i < dtype.size(); ++i) bits |= std::to_integer<std::uint64_t>(cell[i]) << (8 * i);
  return bits;
}

bool is_nan(DType dtype, const std::byte* cell) {
  return std::isnan(real_part<double>(read_number(dtype, cell)));
}

void cast_cell(DType from, const std::byte* source, DType to, std::byte* destination) {
  write_number(read_number(from, source), to, destination);
}

void neg_cell(DType dtype, std::byte* cell) {
  if (is_integer(dtype)) return store_bits(dtype, cell, -load_bits(dtype, cell));
  const std::int64_t part_bytes = real_part_of(dtype).size();
  for (std::int64_t last = part_bytes - 1; last < dtype.size(); last += part_bytes) {
    cell[last] ^= sign_bits(dtype, cell[last]);
  }
}

void abs_cell(DType dtype, const std::byte* source, std::byte* destination) {
  if (is_complex(dtype)) {
    const auto value = std::get<std::complex<double>>(read_number(dtype, source));
    const bool infinite = std::isinf(value.real()) || std::isinf(value.imag());
    const double length = infinite ? kInfinity : std::hypot(value.real(), value.imag());
    return write_number(std::complex(length), real_part_of(dtype), destination);
  }
  std::copy_n(source, dtype.size(), destination);
  std::byte& last = destination[dtype.size() - 1];
  if (is_signed_integer(dtype)) {
    if (last >= std::byte{0x80}) neg_cell(dtype, destination);
  } else if (!is_integer(dtype) && dtype != DType::kBool) {
    last &= ~sign_bits(dtype, last);
  }
}

void store_scalar(const Scalar& scalar, DType dtype, std::byte* cell) {
  const Scalar::Variant& value = scalar.value();
  if (const auto* bytes = std::get_if<Scalar::Bytes>(&value)) {
    std::copy(bytes->begin(), bytes->end(), cell);
  } else if (!is_castable(dtype)) {
    std::fill_n(cell, dtype.size(), std::byte{0});
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    write_number(*integer, dtype, cell);
  } else if (const auto* natural = std::get_if<std::uint64_t>(&value)) {
    write_number(*natural, dtype, cell);
  } else if (const auto* real = std::get_if<double>(&value)) {
    write_number(std::complex(*real), dtype, cell);
  } else {
    write_number(std::get<std::complex<double>>(value), dtype, cell);
  }
}

}  // namespace restride::test

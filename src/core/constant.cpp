#include "core/constant.h"

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/number.h"

namespace restride {
namespace {

Number to_number(const Scalar::Variant& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return load_number(DType::kInt64, integer);
  }
  if (const auto* integer = std::get_if<std::uint64_t>(&value)) {
    return load_number(DType::kUInt64, integer);
  }
  if (const auto* real = std::get_if<double>(&value)) return load_number(DType::kFloat64, real);
  return load_number(DType::kComplex128, &std::get<std::complex<double>>(value));
}

std::string spelled(const Number& number) {
  if (number.form == Number::kSigned) return to_text(static_cast<std::int64_t>(number.real));
  if (number.form == Number::kUnsigned) return to_text(number.real);
  return to_text(bits_as<double>(number.real));
}

bool fits_integer(const Number& number, DType dtype) {
  const bool is_signed = is_signed_integer(dtype.kind());
  const int value_bits = 8 * static_cast<int>(dtype.size()) - is_signed;
  if (number.form == Number::kDouble) {
    const double whole = std::trunc(bits_as<double>(number.real));
    const double limit = std::ldexp(1.0, value_bits);
    return whole < limit && whole >= (is_signed ? -limit : 0);
  }
  const std::uint64_t max = ~std::uint64_t{0} >> (64 - value_bits);
  const bool negative = number.form == Number::kSigned && number.real >> 63 != 0;
  return negative ? is_signed && ~number.real <= max : number.real <= max;
}

}  // namespace

Constant to_constant(std::string_view op, const Scalar& scalar, DType dtype) {
  const auto* bytes = std::get_if<Scalar::Bytes>(&scalar.value());
  if (bytes != nullptr && std::ssize(*bytes) != dtype.size()) {
    fail(ErrorKind::kValue, op, "the constant has ", bytes->size(), " bytes, but a cell of ", dtype,
         " has ", dtype.size());
  }
  if (bytes == nullptr && dtype.kind() == DType::kOpaque) {
    fail(ErrorKind::kType, op, "the constant is a number, but ", dtype, " takes only bytes");
  }

  Constant cell(dtype.size());
  if (bytes == nullptr) {
    const Number number = to_number(scalar.value());
    if (is_integer(dtype.kind()) && !fits_integer(number, dtype)) {
      fail(ErrorKind::kValue, op, "the constant is ", spelled(number), ", but must fit ", dtype);
    }
    store_number(dtype.kind(), number, cell.data());
  } else if (!cell.empty()) {
    std::memcpy(cell.data(), bytes->data(), cell.size());
  }
  if (dtype == DType::kFloat4Packed || (dtype == DType::kFloat4Pair && bytes == nullptr)) {
    cell[0] = (cell[0] & 0xf) * 0x11;
  }
  return cell;
}

Constant zero_constant(std::string_view op, DType dtype) {
  if (dtype == DType::kFloat8E8M0Fnu) {
    fail(ErrorKind::kValue, op, dtype, " has no zero, so the constant must be given");
  }
  return Constant(dtype.size());
}

}  // namespace restride

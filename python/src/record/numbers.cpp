#include "record/numbers.h"

#include <cmath>

#include "arrays/numpy_arrays.h"

namespace restride::python {
namespace {

/// Exact, since a long double holds every 64-bit integer.
long double value_of(const Number& number, std::uint64_t part) {
  return number.form <= Number::kUnsigned ? part_as<long double>(number.form, part)
                                          : part_as<double>(number.form, part);
}

/// For a float that had to be rounded to `dtype`: whether a library could refuse it, or could end
/// up with another value.
bool may_round_otherwise(const Number& rounded, DType dtype, bool rounds_again) {
  const auto value = part_as<double>(rounded.form, rounded.real);
  if (!std::isfinite(value)) return false;
  // PyTorch refuses some numbers that are just above the largest, and would round down to it.
  NumberCell twice = {};
  store_number(dtype.kind(), {Number::kDouble, bits_as<std::uint64_t>(2 * value), 0}, twice.bytes);
  const Number doubled = load_number(dtype.kind(), twice.bytes);
  if (std::isinf(part_as<double>(doubled.form, doubled.real))) return true;
  // On its way to 16 bits, PyTorch rounds once or twice, by its version. That matters only if the
  // float32 lies halfway between two 16-bit floats, and its last twelve bits are then zero.
  return rounds_again && (bits_as<std::uint32_t>(static_cast<float>(value)) & 0xfff) == 0;
}

bool fits(const Number& number, DType dtype, const Number& converted, bool rounds_again) {
  const long double real = value_of(number, number.real);
  const long double imag = value_of(number, number.imag);
  if (dtype == DType::kBool) return true;
  if (imag != 0 && !is_complex(dtype.kind())) return false;
  if (is_integer(dtype.kind())) return value_of(converted, converted.real) == real;
  // A larger integer may be rounded twice by a library that takes it through a double.
  constexpr long double kLargestExact = 0x1p53;
  if (number.form <= Number::kUnsigned && std::fabs(real) > kLargestExact) return false;
  if (value_of(converted, converted.real) != real &&
      may_round_otherwise(converted, dtype, rounds_again))
    return false;
  return std::isfinite(real) == std::isfinite(value_of(converted, converted.real)) &&
         std::isfinite(imag) == std::isfinite(value_of(converted, converted.imag));
}

}  // namespace

bool read_number(nb::handle object, Number& number) {
  PyObject* value = object.ptr();
  if (PyFloat_CheckExact(value)) {
    number = {Number::kDouble, bits_as<std::uint64_t>(PyFloat_AS_DOUBLE(value)), 0};
    return true;
  }
  if (PyLong_CheckExact(value) || PyBool_Check(value)) {
    int overflow = 0;
    number = {Number::kSigned,
              static_cast<std::uint64_t>(PyLong_AsLongLongAndOverflow(value, &overflow)), 0};
    return overflow == 0;
  }
  if (PyComplex_CheckExact(value)) {
    const Py_complex parts = PyComplex_AsCComplex(value);
    number = load_number(DType::kComplex128, &parts);
    return true;
  }
  if (!is_numpy_scalar(object)) return false;
  NumberCell cell = {};
  const DType::Kind kind = numpy_library().cell_type(read_numpy_scalar(object, cell.bytes)).kind();
  if (is_castable(kind)) number = load_number(kind, cell.bytes);
  return is_castable(kind);
}

bool convert_number(Number number, Span<DType> dtypes, NumberCell& cell) {
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    const DType dtype = dtypes[i];
    store_number(dtype.kind(), number, cell.bytes);
    if (dtype == DType::kFloat64 && number.form == Number::kDouble && number.imag == 0) continue;
    const Number converted = load_number(dtype.kind(), cell.bytes);
    if (!fits(number, dtype, converted,
              i + 1 < dtypes.size() && dtypes[i + 1].size() < dtype.size()))
      return false;
    number = converted;
  }
  return true;
}

}  // namespace restride::python

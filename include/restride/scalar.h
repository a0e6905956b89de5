#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

namespace restride {

/// A constant to pad with. It keeps the kind of number it was given, so that no integer passes
/// through a double on its way to the tensor's dtype.
class Scalar {
 public:
  using Bytes = std::vector<std::byte>;
  using Variant = std::variant<std::int64_t, std::uint64_t, double, std::complex<double>, Bytes>;

  template <std::signed_integral T>
  Scalar(T value) : value_(std::int64_t{value}) {}
  template <std::unsigned_integral T>
  Scalar(T value) : value_(std::uint64_t{value}) {}
  Scalar(double value) : value_(value) {}
  Scalar(std::complex<double> value) : value_(value) {}
  template <std::same_as<float> T>
  Scalar(std::complex<T> value) : value_(std::complex<double>(value)) {}

  /// The very bytes of one cell, of any dtype. A kFloat4Packed cell is the low bits of one byte.
  static Scalar from_bytes(const void* data, std::size_t size) {
    const auto* first = static_cast<const std::byte*>(data);
    return Scalar(Bytes(first, first + size));
  }

  const Variant& value() const { return value_; }

 private:
  explicit Scalar(Bytes bytes) : value_(std::move(bytes)) {}

  Variant value_;
};

}  // namespace restride

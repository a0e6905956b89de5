#pragma once

// What the vector unit does to one element. Integers wrap; floats follow IEEE 754.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace ascend_model {

template <class T>
T load_element(const std::uint8_t* data, std::int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store_element(std::uint8_t* data, std::int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

/// A type to compute in. A double rounds to the same float as the exact result would.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

template <class T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wide<T>>(a) + static_cast<Wide<T>>(b));
}

template <class T>
T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wide<T>>(a) - static_cast<Wide<T>>(b));
}

template <class T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wide<T>>(a) * static_cast<Wide<T>>(b));
}

template <class T>
T negate(T a) {
  return static_cast<T>(-static_cast<Wide<T>>(a));
}

/// The device's quotient by an integer zero is not documented. Here it is all ones.
template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return static_cast<T>(-1);
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return negate(a);
  }
  return static_cast<T>(a / b);
}

template <class T>
T magnitude(T a) {
  return std::signbit(static_cast<double>(a)) ? negate(a) : a;
}

template <class T>
T larger(T a, T b) {
  return a < b || std::isnan(static_cast<double>(b)) ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return b < a || std::isnan(static_cast<double>(b)) ? b : a;
}

/// A plain shift, also of signed types, for which the vendor's documents and kernels disagree.
template <class T>
T shift_left(T a, T bits) {
  const auto count = static_cast<std::uint64_t>(bits);
  return static_cast<T>(count < 64 ? static_cast<std::uint64_t>(a) << count : 0);
}

template <class T>
T shift_right(T a, T bits) {
  const auto count = static_cast<std::uint64_t>(bits);
  if (count < 8 * sizeof(T)) return static_cast<T>(a >> count);
  return static_cast<T>(std::is_signed_v<T> ? a >> (8 * sizeof(T) - 1) : 0);
}

}  // namespace ascend_model

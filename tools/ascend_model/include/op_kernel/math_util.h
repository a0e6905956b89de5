#pragma once

#include "ascend_model/api/target.h"  // IWYU pragma: export

// A zero divisor gives zero.

namespace Ops::Base {

template <class T>
constexpr T FloorDiv(T a, T b) {
  return b == 0 ? 0 : a / b;
}

template <class T>
constexpr T CeilDiv(T a, T b) {
  return b == 0 ? 0 : a / b + (a % b > 0);
}

template <class T>
constexpr T FloorAlign(T a, T b) {
  return Base::FloorDiv(a, b) * b;
}

template <class T>
constexpr T CeilAlign(T a, T b) {
  return Base::CeilDiv(a, b) * b;
}

}  // namespace Ops::Base

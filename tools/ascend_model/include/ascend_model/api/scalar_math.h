#pragma once

#include <cstdint>
#include <type_traits>

// Kernels often define functions of these names. The empty pack makes ours lose instead of clash.

template <class A, class B, class... None>
  requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> min(const A& a, const B& b, None...) {
  const std::common_type_t<A, B> x = a, y = b;
  return y < x ? y : x;
}

template <class A, class B, class... None>
  requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> max(const A& a, const B& b, None...) {
  const std::common_type_t<A, B> x = a, y = b;
  return x < y ? y : x;
}

namespace AscendC {

using ::max;
using ::min;

inline constexpr std::uint16_t ONE_BLK_SIZE = 32;

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};

template <class A, class B, class... None>
  requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> CeilDivision(A a, B b, None...) {
  return b == 0 ? 0 : (a + b - 1) / b;
}

template <class A, class B, class... None>
  requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> DivCeil(A a, B b, None...) {
  return AscendC::CeilDivision(a, b);
}

template <class A, class B, class... None>
  requires(sizeof...(None) == 0)
constexpr std::common_type_t<A, B> AlignUp(A a, B b, None...) {
  return AscendC::CeilDivision(a, b) * b;
}

}  // namespace AscendC

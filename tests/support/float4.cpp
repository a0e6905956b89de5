#include "support/float4.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <string>

#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum DType::Kind;

/// The values of the codes 0 to 7. The codes 8 to 15 are their negatives.
constexpr float kMagnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

float value_of(int code) { return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8]; }

/// The nearest code, and of two the even one. As in ml_dtypes, NaN gives the other sign's zero.
std::uint8_t code_of(float value) {
  if (std::isnan(value)) return std::signbit(value) ? 0 : 8;
  std::uint8_t code = 0;
  for (; code < 7; ++code) {
    const float halfway = (kMagnitudes[code] + kMagnitudes[code + 1]) / 2;
    if (std::abs(value) < halfway || (std::abs(value) == halfway && code % 2 == 0)) break;
  }
  return std::signbit(value) ? code + 8 : code;
}

/// By its bits, so that a NaN of bfloat16 keeps its sign.
float float_at(const Tensor& x, std::int64_t index) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, x.cell(index), x.dtype.size());
  return std::bit_cast<float>(x.dtype == kBFloat16 ? bits << 16 : bits);
}

}  // namespace

bool holds_float4(DType dtype) { return dtype == kFloat4Pair || dtype == kFloat4Packed; }

Tensor cast_float4(const Tensor& x, DType dtype) {
  Ints shape = x.shape;
  if (x.dtype == kFloat4Pair) shape.back() *= 2;
  if (dtype == kFloat4Pair) shape.back() /= 2;
  if (holds_float4(dtype)) {
    Tensor codes(dtype, shape);
    const int per_cell = dtype == kFloat4Pair ? 2 : 1;
    for (std::int64_t i = 0; i < x.cells(); ++i) {
      *codes.cell(i / per_cell) |= std::byte{code_of(float_at(x, i))} << 4 * (i % per_cell);
    }
    return codes;
  }
  Tensor values(dtype, shape);
  const int per_cell = x.dtype == kFloat4Pair ? 2 : 1;
  for (std::int64_t i = 0; i < values.cells(); ++i) {
    const int code = std::to_integer<int>(*x.cell(i / per_cell) >> 4 * (i % per_cell)) & 15;
    const auto bits = std::bit_cast<std::uint32_t>(value_of(code)) >> (dtype == kBFloat16 ? 16 : 0);
    std::memcpy(values.cell(i), &bits, dtype.size());
  }
  return values;
}

Case random_float4_cast(std::uint64_t seed) {
  Random random(seed);
  const DType narrow = seed % 2 == 0 ? kFloat4Pair : kFloat4Packed;
  const DType wide = seed / 2 % 2 == 0 ? kFloat32 : kBFloat16;
  const bool packs = seed / 4 % 2 == 0;
  const std::int64_t cells = random.between(1, seed % 25 == 0 ? 200'000 : 300);
  Tensor x = random_tensor(random, narrow, random_shape(random, random.between(1, 4), cells));
  if (packs) x = reference::astype(x, wide);
  const Tensor expected = reference::astype(x, packs ? narrow : wide);

  const Layout from = random_layout(random, x.dtype, x.shape, {.overlapping = false});
  const Layout to = random_layout(random, expected.dtype, expected.shape, {.overlapping = false});
  const Value input(from);
  Case test_case;
  test_case.inputs = {{input, from, {}, x}};
  test_case.outputs = {{astype(input, to.dtype), to, {}, expected}};
  test_case.description =
      "seed " + std::to_string(seed) + ": " + to_string(from) + " to " + to_string(to);
  return test_case;
}

}  // namespace restride::test

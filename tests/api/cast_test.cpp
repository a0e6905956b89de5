#include <bit>
#include <cmath>

#include "helpers.h"
#include "support/cell.h"
#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using Bytes = std::vector<std::uint8_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Every value of a dtype of one or two bytes, and of a wider one many tricky values. The odd
/// length leaves the vector loops a tail.
Tensor samples(DType dtype) {
  Random random(seeds(1).at(0));
  const bool enumerable = dtype.size() <= 2 && is_castable(dtype) && dtype != kBool;
  if (!enumerable) {
    std::vector<Tensor> parts(21);
    for (Tensor& part : parts) part = random_tensor(random, dtype, {201});
    return reference::concat(parts, 0, dtype);
  }
  std::vector<std::uint16_t> patterns((1 << (8 * dtype.size())) + 3);
  std::iota(patterns.begin(), patterns.end(), 0);
  return dtype.size() == 2 ? tensor_of(dtype, patterns)
                           : tensor_of(dtype, Bytes(patterns.begin(), patterns.end()));
}

TEST(KernelElements, EveryCastMatchesTheReference) {
  for (const DType from : all_dtypes()) {
    if (!is_castable(from)) continue;
    const Tensor x = samples(from);
    for (const DType to : all_dtypes()) {
      if (!is_castable(to)) continue;
      const Tensor actual = evaluate(x, [&](const Value& value) { return astype(value, to); });
      EXPECT_EQ(difference(reference::astype(x, to), actual), "")
          << from.name() << " to " << to.name();
    }
  }
}

TEST(KernelElements, NegAndAbsMatchTheReference) {
  const auto negated = [](const Value& value) { return neg(value); };
  const auto absolute = [](const Value& value) { return abs(value); };
  for (const DType dtype : all_dtypes()) {
    SCOPED_TRACE(dtype.name());
    const Tensor x = samples(dtype);
    if (has_neg(dtype)) {
      EXPECT_EQ(difference(reference::neg(x), evaluate(x, negated)), "");
    } else {
      EXPECT_THROW(evaluate(x, negated), Error);
    }
    if (has_abs(dtype)) {
      EXPECT_EQ(difference(reference::abs(x), evaluate(x, absolute)), "");
    } else {
      EXPECT_THROW(evaluate(x, absolute), Error);
    }
  }
}

/// Enough copies of one cell for a vector loop and its tail.
Tensor copies_of(DType dtype, std::uint64_t bits) {
  Tensor cell(dtype, {1});
  std::memcpy(cell.cell(0), &bits, dtype.size());
  return reference::tile(cell, {67});
}

TEST(KernelElements, CastsAtTheEdges) {
  const struct {
    double value;
    DType dtype;
    std::uint64_t bits;
  } rows[] = {
      {kNan, kInt32, 0},
      {kInfinity, kInt32, 0x7fffffff},
      {-kInfinity, kInt32, 0x80000000},
      {3e9, kInt32, 0x7fffffff},
      {-2.9, kInt8, 0xfe},
      {300.7, kUInt8, 255},
      {-1, kUInt8, 0},
      {kNan, kUInt32, 0},
      {0x1p63, kInt64, 0x7fffffffffffffff},
      {0x1p63, kUInt64, 0x8000000000000000},
      {kNan, kBool, 1},
      {-0.0, kBool, 0},
      {1 + 0x1p-11 + 0x1p-30, kFloat16, 0x3c01},  // One rounding.
      {1 + 0x1p-8 + 0x1p-30, kBFloat16, 0x3f80},  // Two, through float32.
      {65520, kFloat16, 0x7c00},
      {0x1p-25, kFloat16, 0},
      {464, kFloat8E4M3Fn, 0x7e},
      {465, kFloat8E4M3Fn, 0x7f},
      {kInfinity, kFloat8E4M3Fn, 0x7f},
      {1e6, kFloat8E5M2, 0x7c},
      {1e6, kFloat8E4M3Fnuz, 0x80},
      {-0.0, kFloat8E5M2Fnuz, 0},
      {3, kFloat8E8M0Fnu, 129},
      {0, kFloat8E8M0Fnu, 0xff},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(std::to_string(row.value) + " to " + row.dtype.name());
    const Tensor x = copies_of(kFloat64, std::bit_cast<std::uint64_t>(row.value));
    const Tensor expected = copies_of(row.dtype, row.bits);
    const auto cast = [&](const Value& value) { return astype(value, row.dtype); };
    EXPECT_EQ(difference(expected, evaluate(x, cast)), "");
    EXPECT_EQ(difference(expected, reference::astype(x, row.dtype)), "");
  }
}

TEST(KernelElements, NegAndAbsAtTheEdges) {
  const struct {
    DType dtype;
    std::uint64_t bits;
    std::uint64_t negated;
    std::uint64_t absolute;
  } rows[] = {
      {kUInt8, 1, 255, 1},
      {kInt32, 0x80000000, 0x80000000, 0x80000000},
      {kFloat32, 0, 0x80000000, 0},
      {kFloat32, 0xff800123, 0x7f800123, 0x7f800123},  // A signalling NaN keeps its payload.
      {kFloat16, 0x7c01, 0xfc01, 0x7c01},
      {kBFloat16, 0xff81, 0x7f81, 0x7f81},
      {kComplex64, 0, 0x8000000080000000, 0},
      {kComplex64, 0xff8000007fc00000, 0x7f800000ffc00000, 0x7f800000},  // Infinity beats NaN.
      {kComplex64, 0xff8000007f800123, 0x7f800000ff800123, 0x7f800000},  // A signalling one too.
      {kFloat8E4M3Fn, 0, 0x80, 0},
      {kFloat8E4M3Fnuz, 0, 0, 0},
      {kFloat8E5M2Fnuz, 0x80, 0x80, 0x80},
      {kFloat8E4M3B11Fnuz, 0x81, 1, 1},
      {kFloat6E2M3Fn, 0x21, 1, 1},
      {kFloat4Pair, 0x19, 0x91, 0x11},
      {kFloat4Packed, 1, 9, 1},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(row.dtype.name());
    const Tensor x = copies_of(row.dtype, row.bits);
    EXPECT_EQ(difference(copies_of(row.dtype, row.negated),
                         evaluate(x, [](const Value& value) { return neg(value); })),
              "");
    EXPECT_EQ(difference(copies_of(real_part_of(row.dtype), row.absolute),
                         evaluate(x, [](const Value& value) { return abs(value); })),
              "");
  }
}

TEST(Cast, ARoundTripStillRounds) {
  const auto chain = [](const Value& x) { return astype(astype(x, kFloat16), kFloat32); };
  EXPECT_EQ(cells_of<float>(evaluate(tensor_of<float>(kFloat32, {2049}), chain))[0], 2048);
}

TEST(Cast, AnyNumberOfStepsFitInAChain) {
  Tensor expected = samples(kFloat32);
  const auto chain = [&](Value x) {
    for (const DType dtype : {kFloat64, kInt32, kFloat16, kInt16, kBFloat16, kInt8, kComplex64}) {
      x = neg(astype(abs(neg(x)), dtype));
      expected = reference::neg(reference::astype(reference::abs(reference::neg(expected)), dtype));
    }
    return x;
  };
  const Tensor actual = evaluate(samples(kFloat32), chain);
  EXPECT_EQ(difference(expected, actual), "");
}

}  // namespace
}  // namespace restride::test

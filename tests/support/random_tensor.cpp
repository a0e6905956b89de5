#include "support/random_tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "support/cell.h"

namespace restride::test {
namespace {

/// A tensor of any size gets no more tricky values than this: they are slow to make.
constexpr std::int64_t kMaxTrickyValues = 256;

/// Gaps make a layout at most about this many times larger than its cells.
constexpr std::int64_t kMaxSpread = 8;

std::byte used_bits(DType dtype) {
  switch (dtype.kind()) {
    case DType::kBool: return std::byte{0x01};
    case DType::kFloat6E2M3Fn:
    case DType::kFloat6E3M2Fn: return std::byte{0x3f};
    case DType::kFloat4E2M1Fn:
    case DType::kFloat4Packed: return std::byte{0x0f};
    default: return std::byte{0xff};
  }
}

Scalar tricky_value(Random& random) {
  const double sign = random.percent(50) ? 1 : -1;
  switch (random.between(0, 4)) {
    case 0:
      return sign * random.pick({0.0, 0.5, 448.0, 464.0, 465.0, 57344.0, 61440.0, 65504.0, 65520.0,
                                 std::numeric_limits<double>::infinity(),
                                 std::numeric_limits<double>::quiet_NaN()});
    case 1: return static_cast<double>(random.between(-1200, 1200)) / 4;
    case 2: {  // Around the limit of an integer type.
      const std::uint64_t limit = std::uint64_t{1} << random.pick({7, 8, 15, 16, 24, 31, 32, 63});
      const std::uint64_t near = limit + random.between(-1, 1);
      return sign > 0 ? Scalar(near) : Scalar(static_cast<std::int64_t>(-near));
    }
    default: {  // At or beside a tie of some float type.
      const int tie = random.pick({1, 3, 4, 8, 11, 24});
      const std::int64_t mantissa = random.between(1 << tie, (2 << tie) - 1) | 1;
      const std::int64_t units = (mantissa << 26) + random.between(-1, 1);
      const auto exponent = static_cast<int>(random.between(-26, random.pick({16, 64})));
      return sign * std::ldexp(static_cast<double>(units), exponent - tie - 26);
    }
  }
}

}  // namespace

Ints random_shape(Random& random, std::int64_t rank, std::int64_t cells) {
  Ints shape(rank, 1);
  const Ints order = random.permutation(rank);
  const std::int64_t long_axes = std::min<std::int64_t>(rank, random.pick({1, 1, 2, 2, 2, 3}));
  for (std::int64_t i = rank - 1; i >= 0; --i) {
    std::int64_t extent = cells;
    if (i >= long_axes) {
      extent = rank > 6 ? random.pick({1, 1, 2, 2, 3}) : random.between(1, 5);
    } else if (i > 0) {
      extent = random.log_between(1, cells);
    }
    extent = std::min(extent, cells);
    if (i < long_axes && random.percent(35)) {
      extent = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(extent)));
    }
    shape[order[i]] = extent;
    cells /= extent;
  }
  return shape;
}

Layout random_layout(Random& random, DType dtype, const Ints& shape, const StrideOptions& options) {
  Layout layout(dtype, to_dims(shape));
  if (random.percent(40)) return layout;
  const bool permuted = options.permuted && random.percent(40);
  const bool gapped = options.gapped && random.percent(50);
  const bool negative = options.negative && random.percent(35);
  const bool misaligned = options.misaligned && random.percent(25);
  const bool overlapping = options.overlapping && random.percent(20);
  const bool packed = dtype == DType::kFloat4Packed;
  layout.odd_start = packed && options.misaligned && random.percent(50);

  Ints order = random.permutation(std::ssize(shape));
  if (!permuted) std::iota(order.rbegin(), order.rend(), 0);
  std::int64_t dense = dtype.size();
  std::int64_t span = dtype.size();
  for (const std::int64_t axis : order) {
    std::int64_t stride = span;
    if (span * 2 <= dense * kMaxSpread) {
      if (gapped && random.percent(50)) {
        stride += random.percent(60) ? dtype.size() * random.between(1, 3) : span;
      }
      if (misaligned && random.percent(50)) stride += random.between(1, 3);
    }
    const std::int64_t extent = std::max<std::int64_t>(shape[axis], 1);
    if (overlapping && random.percent(50)) {
      stride = random.percent(70) ? 0 : dtype.size();
      span += stride * (extent - 1);
    } else {
      span = stride * extent;
    }
    dense *= extent;
    layout.strides[axis] = negative && random.percent(50) ? -stride : stride;
  }
  return layout;
}

Tensor random_tensor(Random& random, DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  const std::uint64_t mask = std::to_integer<std::uint64_t>(used_bits(dtype)) * 0x0101010101010101;
  for (std::size_t i = 0; i < tensor.bytes.size(); i += 8) {
    const std::uint64_t bits = random.bits() & mask;
    std::memcpy(&tensor.bytes[i], &bits, std::min<std::size_t>(8, tensor.bytes.size() - i));
  }
  if (!is_castable(dtype)) return tensor;
  const DType part = real_part_of(dtype);
  const std::int64_t parts = std::ssize(tensor.bytes) / part.size();
  for (std::int64_t i = 0; i < std::min(parts, kMaxTrickyValues); ++i) {
    std::byte* cell = tensor.cell(0) + random.between(0, parts - 1) * part.size();
    store_scalar(tricky_value(random), part, cell);
  }
  return tensor;
}

}  // namespace restride::test

#include "support/random_arguments.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "support/cell.h"
#include "support/random_tensor.h"

namespace restride::test {
namespace {

constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

std::optional<std::int64_t> respell_end(Random& random, std::int64_t end, std::int64_t extent) {
  if (end < 0 || end >= extent) return std::nullopt;
  return random.percent(30) ? end - extent : end;
}

std::int64_t random_width(Random& random, std::int64_t extent) {
  const std::int64_t kind = random.between(0, 99);
  if (kind < 15) return 0;
  if (kind < 65) return random.between(1, 3);
  if (kind < 78) return -random.log_between(1, extent + 1);
  if (kind < 90) return random.between(0, extent);
  return random.log_between(1, 3 * extent + 40);
}

Ints prime_factors(std::int64_t number) {
  Ints factors;
  for (std::int64_t prime = 2; prime * prime <= number; ++prime) {
    for (; number % prime == 0; number /= prime) factors.push_back(prime);
  }
  if (number != 1) factors.push_back(number);
  return factors;
}

}  // namespace

std::int64_t respell_axis(Random& random, std::int64_t axis, std::int64_t rank) {
  return random.percent(30) ? axis - rank : axis;
}

Ints random_axes(Random& random, std::int64_t rank) {
  if (random.percent(25)) return {rank - 1};
  Ints axes = random.permutation(rank);
  axes.resize(random.between(1, std::min<std::int64_t>(rank, 4)));
  return axes;
}

Range random_range(Random& random, std::int64_t extent) {
  if (random.percent(6)) {
    const auto end = [&] {
      return random.pick({kMin, kMax, random.between(-extent - 2, extent + 2)});
    };
    return {end(), end(), random.pick<std::int64_t>({kMin, kMax, -1, 1, -2, 2, extent + 1})};
  }
  const auto step = random.pick<std::int64_t>({1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 7, -1, -1, -2, -3});
  const std::int64_t most = std::min(random.percent(50) ? 2 : extent, extent / 2);
  const std::int64_t low = random.percent(35) ? 0 : random.between(0, most);
  const std::int64_t high = extent - random.between(0, std::min(most, (extent - low) / 2));
  if (step > 0) return {respell_end(random, low, extent), respell_end(random, high, extent), step};
  return {respell_end(random, high - 1, extent), respell_end(random, low - 1, extent), step};
}

PadWidth random_pad_width(Random& random, std::int64_t extent, PadMode mode) {
  if (extent == 0 && mode != PadMode::kConstant) return {};
  while (true) {
    const std::int64_t before = random_width(random, extent);
    const std::int64_t after = random.percent(40) ? before : random_width(random, extent);
    const std::int64_t length = extent + before + after;
    const std::int64_t kept =
        extent + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
    if (length == 0 || (length > 0 && (mode != PadMode::kWrap || kept > 0))) return {before, after};
  }
}

Scalar random_scalar(Random& random, DType dtype) {
  if (is_castable(dtype) && dtype != DType::kBool && random.percent(50)) {
    if (random.percent(50)) return random.between(1, 127);
    return static_cast<double>(random.between(1, 500)) / 4;
  }
  const Tensor cell = random_tensor(random, dtype, {});
  return Scalar::from_bytes(cell.bytes.data(), cell.bytes.size());
}

Tensor random_starts(Random& random, const Ints& shape) {
  const auto kind = static_cast<DType::Kind>(random.between(DType::kInt8, DType::kUInt64));
  Tensor starts(kind, {std::ssize(shape)});
  for (std::int64_t axis = 0; axis < starts.cells(); ++axis) {
    const std::int64_t extent = shape[axis];
    const std::int64_t start =
        random.percent(50) ? random.between(0, extent / 2)
                           : random.pick({kMin, kMax, random.between(-extent - 2, extent + 2),
                                          random.between(-extent, 0)});
    store_scalar(start, kind, starts.cell(axis));
  }
  return starts;
}

Tensor random_indices(Random& random, const Ints& shape, std::int64_t extent) {
  const DType dtype = random.percent(50)
                          ? DType::kInt64
                          : static_cast<DType::Kind>(random.between(DType::kInt8, DType::kUInt64));
  const std::int64_t reach = std::min(extent, std::int64_t{1} << (8 * dtype.size() - 2));
  const std::int64_t lowest = is_signed_integer(dtype) && random.percent(50) ? -reach : 0;
  Tensor indices(dtype, shape);
  for (std::int64_t i = 0; i < indices.cells(); ++i) {
    const std::int64_t index =
        random.percent(10) ? random.pick({lowest, reach - 1}) : random.between(lowest, reach - 1);
    store_scalar(index, dtype, indices.cell(i));
  }
  return indices;
}

Ints random_reshape(Random& random, const Ints& shape, std::int64_t max_rank) {
  const std::int64_t rank = std::ssize(shape);
  Ints result = shape;
  if (rank >= 2 && random.percent(30)) {  // Merges two neighbours.
    const std::int64_t axis = random.between(0, rank - 2);
    result[axis] *= result[axis + 1];
    result.erase(result.begin() + axis + 1);
  } else if (rank >= 1 && rank < max_rank && random.percent(55)) {  // Splits an axis.
    const std::int64_t axis = random.between(0, rank - 1);
    std::int64_t outer = 1;
    for (const std::int64_t prime : prime_factors(shape[axis])) {
      if (prime > 0 && random.percent(50)) outer *= prime;
    }
    result[axis] /= outer;
    result.insert(result.begin() + axis, outer);
  } else {  // Deals the prime factors out anew, which cuts the most pieces.
    result.assign(random.between(1, std::min<std::int64_t>(max_rank, 4)), 1);
    for (const std::int64_t prime : prime_factors(product(shape))) {
      result[random.between(0, std::ssize(result) - 1)] *= prime;
    }
  }
  return result;
}

std::string to_string(const std::vector<Range>& ranges) {
  const auto end = [](std::optional<std::int64_t> at) { return at ? std::to_string(*at) : "{}"; };
  std::string text;
  for (const Range& range : ranges) {
    if (!text.empty()) text += ", ";
    text += "{" + end(range.start) + ", " + end(range.stop) + ", " + end(range.step) + "}";
  }
  return "{" + text + "}";
}

std::string to_string(const std::vector<PadWidth>& widths) {
  std::string text;
  for (const PadWidth& width : widths) {
    if (!text.empty()) text += ", ";
    text += to_string(Ints{width.before, width.after});
  }
  return "{" + text + "}";
}

std::string to_string(PadMode mode) {
  constexpr const char* kNames[] = {"kConstant", "kEdge", "kReflect", "kSymmetric", "kWrap"};
  return kNames[static_cast<int>(mode)];
}

}  // namespace restride::test

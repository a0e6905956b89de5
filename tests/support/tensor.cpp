#include "support/tensor.h"

#include <algorithm>
#include <utility>

#include "support/cell.h"

namespace restride::test {
namespace {

std::string to_hex(const std::byte* cell, std::int64_t size) {
  std::string text = "0x";
  for (std::int64_t i = size - 1; i >= 0; --i) {
    const int byte = std::to_integer<int>(cell[i]);
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

bool is_close(DType dtype, const std::byte* expected, const std::byte* actual, Slack slack) {
  if (std::equal(expected, expected + dtype.size(), actual)) return true;
  if (slack == Slack::kNone) return false;
  if (is_complex(dtype)) {
    const DType part = real_part_of(dtype);
    return is_close(part, expected, actual, slack) &&
           is_close(part, expected + part.size(), actual + part.size(), slack);
  }
  if (is_nan(dtype, expected)) return is_nan(dtype, actual);
  if (slack != Slack::kOneUlp) return false;
  const std::uint64_t distance = load_bits(dtype, expected) - load_bits(dtype, actual);
  return distance == 1 || -distance == 1;
}

Ints coordinates_of(std::int64_t index, Ints shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t extent = std::exchange(shape[axis], index % shape[axis]);
    index /= extent;
  }
  return shape;
}

}  // namespace

Tensor::Tensor(DType dtype, Ints shape) : dtype(dtype), shape(std::move(shape)) {
  slack.resize(product(this->shape));
  bytes.resize(cells() * dtype.size());
}

std::int64_t product(const Ints& numbers) {
  if (std::find(numbers.begin(), numbers.end(), 0) != numbers.end()) return 0;
  std::int64_t result = 1;
  for (const std::int64_t number : numbers) result *= number;
  return result;
}

Dims to_dims(const Ints& numbers) { return Dims(numbers.begin(), numbers.end()); }

Ints to_ints(const Dims& dims) { return Ints(dims.begin(), dims.end()); }

std::string to_string(const Ints& numbers) {
  std::string text;
  for (const std::int64_t number : numbers) {
    if (!text.empty()) text += ", ";
    text += std::to_string(number);
  }
  return "{" + text + "}";
}

std::string to_string(const Layout& layout) {
  return layout.dtype.name() + " " + to_string(to_ints(layout.shape)) + " strides " +
         to_string(to_ints(layout.strides)) + (layout.odd_start ? " odd start" : "");
}

std::string difference(const Tensor& expected, const Tensor& actual) {
  if (expected.dtype != actual.dtype || expected.shape != actual.shape) {
    return "expected " + expected.dtype.name() + " " + to_string(expected.shape) + ", got " +
           actual.dtype.name() + " " + to_string(actual.shape);
  }
  if (expected.bytes == actual.bytes) return "";
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = expected.cells() - 1; i >= 0; --i) {
    if (is_close(expected.dtype, expected.cell(i), actual.cell(i), expected.slack[i])) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return "";
  const std::int64_t size = expected.dtype.size();
  return std::to_string(wrong) + " of " + std::to_string(expected.cells()) +
         " cells are wrong; the first, at " + to_string(coordinates_of(first, expected.shape)) +
         ", is " + to_hex(actual.cell(first), size) + " and should be " +
         to_hex(expected.cell(first), size);
}

}  // namespace restride::test

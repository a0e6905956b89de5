#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "restride/tensor.h"

namespace restride::test {

/// A shape, or a list of axes, counts or shifts.
using Ints = std::vector<std::int64_t>;

/// How far a right answer may be from the reference's.
enum class Slack : std::uint8_t {
  kNone,
  kAnyNan,  ///< It went through a cast: a NaN need only be a NaN.
  kOneUlp,  ///< It is a complex number's abs: also one step up or down.
};

/// Cells in C order, without gaps. A kFloat4Packed cell has a byte to itself here.
struct Tensor {
  Tensor() = default;

  /// All bytes are zero.
  Tensor(DType dtype, Ints shape);

  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  std::int64_t cells() const { return static_cast<std::int64_t>(slack.size()); }
  std::byte* cell(std::int64_t index) { return bytes.data() + index * dtype.size(); }
  const std::byte* cell(std::int64_t index) const { return bytes.data() + index * dtype.size(); }

  DType dtype;
  Ints shape;
  std::vector<std::byte> bytes;
  std::vector<Slack> slack;  ///< One per cell.
};

std::int64_t product(const Ints& numbers);
Dims to_dims(const Ints& numbers);
Ints to_ints(const Dims& dims);
std::string to_string(const Ints& numbers);
std::string to_string(const Layout& layout);

/// Empty if `actual` is right, and otherwise the first wrong cell and the count of them.
std::string difference(const Tensor& expected, const Tensor& actual);

/// Calls `visit(index, offset)` for each cell in C order, where `offset` is the sum of its
/// coordinates times `strides`.
template <class Visit>
void for_each_cell(const Ints& shape, const Ints& strides, Visit visit) {
  const std::int64_t cells = product(shape);
  Ints coordinates(shape.size(), 0);
  std::int64_t offset = 0;
  for (std::int64_t index = 0; index < cells; ++index) {
    visit(index, offset);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++coordinates[axis] < shape[axis]) {
        offset += strides[axis];
        break;
      }
      coordinates[axis] = 0;
      offset -= (shape[axis] - 1) * strides[axis];
    }
  }
}

}  // namespace restride::test

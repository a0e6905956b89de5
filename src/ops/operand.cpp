#include "ops/operand.h"

#include <algorithm>
#include <bitset>

#include "core/fail.h"
#include "core/layout.h"

namespace restride::ops {

std::size_t check_axis(std::string_view op, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorKind::kAxis, op, "axis ", axis, " is out of bounds for rank ", rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Dims check_distinct_axes(std::string_view op, Span<std::int64_t> axes, std::size_t rank) {
  std::bitset<kMaxRank> seen;
  Dims indexes;
  for (const std::int64_t axis : axes) {
    const std::size_t index = check_axis(op, axis, rank);
    if (seen[index]) {
      fail(ErrorKind::kValue, op, "axes is ", axes, ", but axis ", index, " must not be repeated");
    }
    seen[index] = true;
    indexes.push_back(static_cast<std::int64_t>(index));
  }
  return indexes;
}

Value empty(DType dtype, Dims shape) {
  return graph::Node::make(dtype, std::move(shape), graph::Fill{});
}

Value reshaped(const Value& x, Dims shape) {
  return shape == x.shape() ? x : graph::moved(x, graph::Reshape{std::move(shape)});
}

Value flattened(const Value& x) { return reshaped(x, {cell_count(x.shape())}); }

Value narrowed(const Value& x, std::size_t axis, Interval cells) {
  return graph::moved(
      x, graph::Rearrange{axis, std::max<std::int64_t>(cells.size(), 0), {{.from = cells}}});
}

}  // namespace restride::ops

#include "ops/operand.h"

#include <bitset>

#include "core/fail.h"
#include "core/layout.h"

namespace restride {

Value::Value(const Layout& layout) {
  check_layout("Value", "the input", layout);
  auto input = std::make_shared<const map::Source>(map::Source{layout.dtype, map::Input{layout}});
  map::Map map = map::input_map(input);
  node_ = std::make_shared<const detail::ValueNode>(
      detail::ValueNode{std::move(map), std::move(input)});
}

DType Value::dtype() const { return node_->map.dtype; }

const Dims& Value::shape() const { return node_->map.shape; }

namespace ops {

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

map::Map reshaped(map::Map operand, Dims shape) {
  operand.shape = std::move(shape);
  return operand;
}

}  // namespace ops
}  // namespace restride

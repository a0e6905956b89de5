#include "api/front_end.h"
#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

namespace restride {

Value take(const Value& x, const Value& indices, std::int64_t axis) {
  if (!is_integer(indices.dtype().kind())) {
    fail(ErrorKind::kType, "take", "indices has dtype ", indices.dtype(),
         ", but must hold integers");
  }
  if (x.dtype() == DType::kFloat4Packed) {
    fail(ErrorKind::kType, "take", "x has dtype ", x.dtype(),
         ", but its cells must be whole bytes; take pairs of them instead");
  }
  const Dims& old = x.shape();
  const std::size_t index = ops::check_axis("take", axis, old.size());
  Dims shape(old.begin(), old.begin() + index);
  for (const std::int64_t extent : indices.shape()) shape.push_back(extent);
  for (std::size_t i = index + 1; i < old.size(); ++i) shape.push_back(old[i]);
  check_shape("take", "the result", shape, x.dtype());
  if (old[index] == 0 && cell_count(shape) > 0) {
    fail(ErrorKind::kIndex, "take", "indices has shape ", indices.shape(), ", but axis ", index,
         " of x has no cells to take");
  }
  return graph::Node::make(x.dtype(), std::move(shape), graph::Take{index}, {x, indices});
}

Value take(const Value& x, const Value& indices) { return take(ops::flattened(x), indices, 0); }

// The one-shot calls.

void take(const View& x, const View& indices, std::int64_t axis, const MutableView& out) {
  ops::one_shot(
      "take", Span<View>{x, indices}, out,
      [&](Span<Value> values) { return take(values[0], values[1], axis); }, axis);
  if (cell_count(out.layout.shape) > 0) return;
  // A plan that needs no cell reads no index.
  const std::int64_t extent = x.layout.shape[ops::check_axis("take", axis, x.layout.shape.size())];
  if (const auto fault =
          front_end::find_bad_index(indices.data, indices.layout, {-extent, extent})) {
    fail(ErrorKind::kIndex, "take", *fault);
  }
}

void take(const View& x, const View& indices, const MutableView& out) {
  ops::one_shot("take", Span<View>{x, indices}, out,
                [](Span<Value> values) { return take(values[0], values[1]); });
}

}  // namespace restride

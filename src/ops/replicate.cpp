#include "api/front_end.h"
#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

// The operators that use a cell several times.

namespace restride {
namespace {

Value tiled(const Value& x, std::size_t axis, std::int64_t times) {
  const std::int64_t extent = x.shape()[axis];
  const map::Segment repeated = {.from = {0, extent}, .times = times, .spacing = extent};
  return graph::moved(x, graph::Rearrange{axis, extent * times, {repeated}});
}

/// `dims` with ones in front, up to `rank`.
Dims raised_to(Span<std::int64_t> dims, std::size_t rank) {
  Dims raised(rank > dims.size() ? rank - dims.size() : 0, 1);
  for (const std::int64_t dim : dims) raised.push_back(dim);
  return raised;
}

/// Tiles each axis of `x` to its extent in `shape`, which is a multiple of its own.
Value tiled_to(std::string_view op, const Value& x, const Dims& shape) {
  check_shape(op, "the result", shape, x.dtype());
  if (cell_count(shape) == 0) return ops::empty(x.dtype(), shape);
  Value result = ops::reshaped(x, raised_to(x.shape(), shape.size()));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t times = shape[axis] / result.shape()[axis];
    if (times > 1) result = tiled(result, axis, times);
  }
  return result;
}

}  // namespace

Value tile(const Value& x, const IntegerList& given_counts) {
  const Span<std::int64_t> counts = given_counts.checked("tile", "counts");
  Dims shape = raised_to(x.shape(), counts.size());
  const Dims times = raised_to(counts, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (times[axis] < 0) {
      fail(ErrorKind::kValue, "tile", "the counts are ", counts, ", but none may be negative");
    }
    shape[axis] = size_product(shape[axis], times[axis]);
  }
  return tiled_to("tile", x, shape);
}

Value repeat(const Value& x, std::int64_t count, std::int64_t axis) {
  const std::size_t index = ops::check_axis("repeat", axis, x.shape().size());
  if (count < 0) {
    fail(ErrorKind::kValue, "repeat", "the count is ", count, ", but must not be negative");
  }
  Dims shape = x.shape();
  shape[index] = size_product(shape[index], count);
  check_shape("repeat", "the result", shape, x.dtype());
  if (cell_count(shape) == 0) return ops::empty(x.dtype(), shape);

  Dims with_new_axis = x.shape();
  with_new_axis.insert(with_new_axis.begin() + index + 1, 1);
  return ops::reshaped(tiled(ops::reshaped(x, with_new_axis), index + 1, count), std::move(shape));
}

Value repeat(const Value& x, std::int64_t count) { return repeat(ops::flattened(x), count, 0); }

Value broadcast_to(const Value& x, const IntegerList& given_shape) {
  const Span<std::int64_t> shape = given_shape.checked("broadcast_to", "shape");
  const Dims own = raised_to(x.shape(), shape.size());
  bool fits = own.size() == shape.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = own[axis] == 1 || own[axis] == shape[axis];
  }
  if (!fits) {
    fail(ErrorKind::kValue, "broadcast_to", "x has shape ", x.shape(),
         ", which does not broadcast to ", shape);
  }
  return tiled_to("broadcast_to", x, Dims(shape.begin(), shape.end()));
}

Value front_end::unfolded(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t step) {
  const std::size_t index = ops::check_axis("unfold", axis, x.shape().size());
  if (size < 0 || size > x.shape()[index] || step < 1) {
    fail(ErrorKind::kValue, "unfold", "size is ", size, " and step ", step,
         ", but they must be positive and fit the ", x.shape()[index], " cells of axis ", index);
  }
  Value windows = graph::moved(x, graph::Unfold{index, size, step});
  check_shape("unfold", "the result", windows.shape(), x.dtype());
  return windows;
}

// The one-shot calls.

void tile(const View& x, const IntegerList& counts, const MutableView& out) {
  ops::unary_one_shot(
      "tile", x, out, [&](const Value& value) { return tile(value, counts); },
      counts.checked("tile", "counts"));
}

void repeat(const View& x, std::int64_t count, std::int64_t axis, const MutableView& out) {
  ops::unary_one_shot(
      "repeat", x, out, [&](const Value& value) { return repeat(value, count, axis); }, count,
      axis);
}

void repeat(const View& x, std::int64_t count, const MutableView& out) {
  ops::unary_one_shot(
      "repeat", x, out, [&](const Value& value) { return repeat(value, count); }, count);
}

void broadcast_to(const View& x, const MutableView& out) {
  ops::unary_one_shot("broadcast_to", x, out,
                      [&](const Value& value) { return broadcast_to(value, out.layout.shape); });
}

}  // namespace restride

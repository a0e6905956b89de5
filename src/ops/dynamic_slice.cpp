#include <algorithm>

#include "api/front_end.h"
#include "core/fail.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

namespace restride {
namespace {

constexpr std::string_view kOp = "dynamic_slice";

void check_counts(const Dims& shape, const Dims& shape_of_starts, Span<std::int64_t> sizes) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (shape_of_starts != Dims{rank}) {
    fail(ErrorKind::kValue, kOp, "starts has shape ", shape_of_starts, ", but must have shape (",
         rank, ",), one start per axis");
  }
  const auto fits = [](std::int64_t size, std::int64_t extent) {
    return size >= 0 && size <= extent;
  };
  if (!std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(), fits)) {
    fail(ErrorKind::kValue, kOp, "sizes is ", sizes, ", but must fit inside x's shape ", shape);
  }
}

}  // namespace

Value front_end::fixed_slice(const Value& x, Span<std::int64_t> starts, Span<std::int64_t> sizes) {
  check_counts(x.shape(), {static_cast<std::int64_t>(starts.size())}, sizes);
  Value result = x;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    const std::int64_t start = clamped_start(starts[axis], extent, extent - sizes[axis]);
    result = ops::narrowed(result, axis, {start, start + sizes[axis]});
  }
  return result;
}

Value dynamic_slice(const Value& x, const Value& starts, const IntegerList& given_sizes) {
  const Span<std::int64_t> sizes = given_sizes.checked(kOp, "sizes");
  if (!is_integer(starts.dtype().kind())) {
    fail(ErrorKind::kType, kOp, "starts has dtype ", starts.dtype(), ", but must hold integers");
  }
  check_counts(x.shape(), starts.shape(), sizes);
  const Dims shape(sizes.begin(), sizes.end());
  if (shape == x.shape()) return x;
  return graph::Node::make(x.dtype(), shape, graph::DynamicSlice{}, {x, starts});
}

// The one-shot call.

void dynamic_slice(const View& x, const View& starts, const MutableView& out) {
  ops::one_shot("dynamic_slice", {x, starts}, out, [&](Span<Value> values) {
    return dynamic_slice(values[0], values[1], out.layout.shape);
  });
}

}  // namespace restride

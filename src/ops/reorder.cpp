#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

// The operators that keep every cell and use it once.

namespace restride {
namespace {

Dims axes_in_reverse(const Value& x) {
  Dims axes(x.shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  std::reverse(axes.begin(), axes.end());
  return axes;
}

}  // namespace

Value flip(const Value& x, const IntegerList& given_axes) {
  const Span<std::int64_t> axes = given_axes.checked("flip", "axes");
  Value result = x;
  for (const std::int64_t axis : ops::check_distinct_axes("flip", axes, x.shape().size())) {
    const std::int64_t extent = x.shape()[axis];
    result = graph::moved(result, graph::Rearrange{static_cast<std::size_t>(axis),
                                                   extent,
                                                   {{.from = {0, extent}, .reversed = true}}});
  }
  return result;
}

Value flip(const Value& x) { return flip(x, axes_in_reverse(x)); }

Value roll(const Value& x, const IntegerList& given_shifts, const IntegerList& given_axes) {
  const Span<std::int64_t> shifts = given_shifts.checked("roll", "shifts");
  const Span<std::int64_t> axes = given_axes.checked("roll", "axes");
  const bool shares_shift = shifts.size() == 1 && !axes.empty();
  if (!shares_shift && shifts.size() != axes.size()) {
    fail(ErrorKind::kValue, "roll", "shifts is ", shifts,
         ", but must have one entry for each of the axes ", axes);
  }
  const Dims& shape = x.shape();
  Dims totals(shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = ops::check_axis("roll", axes[i], shape.size());
    if (shape[axis] > 0) {
      const std::int64_t shift = shifts[shares_shift ? 0 : i];
      totals[axis] = floor_mod(totals[axis] + shift % shape[axis], shape[axis]);
    }
  }
  Value result = x;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (totals[axis] == 0) continue;
    const std::int64_t cut = shape[axis] - totals[axis];
    result = graph::moved(result, graph::Rearrange{axis,
                                                   shape[axis],
                                                   {{.from = {cut, shape[axis]}},
                                                    {.from = {0, cut}, .to = totals[axis]}}});
  }
  return result;
}

Value roll(const Value& x, const IntegerList& shifts) {
  const Dims axes(shifts.checked("roll", "shifts").size(), 0);
  return ops::reshaped(roll(ops::flattened(x), shifts, axes), x.shape());
}

Value transpose(const Value& x, const IntegerList& given_axes) {
  const Span<std::int64_t> axes = given_axes.checked("transpose", "axes");
  const std::size_t rank = x.shape().size();
  if (axes.size() != rank) {
    fail(ErrorKind::kValue, "transpose", "axes is ", axes, ", but must name each of the ", rank,
         " axes of x");
  }
  return graph::moved(x, graph::Permute{ops::check_distinct_axes("transpose", axes, rank)});
}

Value transpose(const Value& x) { return transpose(x, axes_in_reverse(x)); }

Value reshape(const Value& x, const IntegerList& given_shape) {
  const Span<std::int64_t> shape = given_shape.checked("reshape", "shape");
  const std::int64_t cells = cell_count(x.shape());
  Dims result(shape.begin(), shape.end());
  std::int64_t* unknown = std::find(result.begin(), result.end(), -1);
  if (unknown != result.end()) *unknown = 1;
  std::int64_t known = 1;
  for (const std::int64_t extent : result) {
    if (extent < 0) {
      fail(ErrorKind::kValue, "reshape", "shape is ", shape,
           ", but only one extent may be negative, and only -1");
    }
    known = size_product(known, extent);
  }
  if (unknown != result.end() ? known == 0 || cells % known != 0 : known != cells) {
    fail(ErrorKind::kValue, "reshape", "shape is ", shape, ", but must hold the ", cells,
         " cells of x's shape ", x.shape());
  }
  if (unknown != result.end()) *unknown = cells / known;
  check_shape("reshape", "the result", result, x.dtype());
  return ops::reshaped(x, std::move(result));
}

// The one-shot calls.

void flip(const View& x, const IntegerList& axes, const MutableView& out) {
  ops::unary_one_shot(
      "flip", x, out, [&](const Value& value) { return flip(value, axes); },
      axes.checked("flip", "axes"));
}

void flip(const View& x, const MutableView& out) {
  ops::unary_one_shot("flip", x, out, [](const Value& value) { return flip(value); });
}

void roll(const View& x, const IntegerList& shifts, const IntegerList& axes,
          const MutableView& out) {
  ops::unary_one_shot(
      "roll", x, out, [&](const Value& value) { return roll(value, shifts, axes); },
      shifts.checked("roll", "shifts"), axes.checked("roll", "axes"));
}

void roll(const View& x, const IntegerList& shifts, const MutableView& out) {
  ops::unary_one_shot(
      "roll", x, out, [&](const Value& value) { return roll(value, shifts); },
      shifts.checked("roll", "shifts"));
}

void transpose(const View& x, const IntegerList& axes, const MutableView& out) {
  ops::unary_one_shot(
      "transpose", x, out, [&](const Value& value) { return transpose(value, axes); },
      axes.checked("transpose", "axes"));
}

void transpose(const View& x, const MutableView& out) {
  ops::unary_one_shot("transpose", x, out, [](const Value& value) { return transpose(value); });
}

void reshape(const View& x, const MutableView& out) {
  ops::unary_one_shot("reshape", x, out,
                      [&](const Value& value) { return reshape(value, out.layout.shape); });
}

}  // namespace restride

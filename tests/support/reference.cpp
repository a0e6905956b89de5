#include "support/reference.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "support/cell.h"
#include "support/float4.h"

namespace restride::test::reference {
namespace {

/// Holds any sum of arguments without overflow.
using Wide = __int128;

std::int64_t modulo(Wide value, std::int64_t period) {
  return static_cast<std::int64_t>((value % period + period) % period);
}

std::int64_t from_front(std::int64_t axis, std::int64_t rank) { return modulo(axis, rank); }

std::int64_t cells_before(const Ints& shape, std::int64_t axis) {
  return product(Ints(shape.begin(), shape.begin() + axis));
}

std::int64_t cells_after(const Ints& shape, std::int64_t axis) {
  return product(Ints(shape.begin() + axis + 1, shape.end()));
}

void copy_cells(const Tensor& from, std::int64_t first, std::int64_t count, Tensor& to,
                std::int64_t position) {
  std::copy_n(from.cell(first), count * from.dtype.size(), to.cell(position));
  std::copy_n(from.slack.begin() + first, count, to.slack.begin() + position);
}

/// Coordinate `i` of the result's `axis` is coordinate `source(i)` of `x`'s.
template <class Source>
Tensor pick(const Tensor& x, std::int64_t axis, std::int64_t length, Source source) {
  Ints shape = x.shape;
  shape[axis] = length;
  Tensor result(x.dtype, shape);
  if (result.cells() == 0) return result;
  Ints sources(length);
  for (std::int64_t i = 0; i < length; ++i) sources[i] = source(i);
  const std::int64_t outer = cells_before(shape, axis);
  const std::int64_t inner = cells_after(shape, axis);
  for (std::int64_t row = 0; row < outer; ++row) {
    for (std::int64_t i = 0; i < length; ++i) {
      copy_cells(x, (row * x.shape[axis] + sources[i]) * inner, inner, result,
                 (row * length + i) * inner);
    }
  }
  return result;
}

Tensor slice_axis(const Tensor& x, std::int64_t axis, const Range& range) {
  const Wide extent = x.shape[axis];
  const bool backwards = range.step < 0;
  const Wide low = backwards ? -1 : 0;
  const Wide high = backwards ? extent - 1 : extent;
  const auto resolve = [&](std::optional<std::int64_t> end, Wide absent) {
    return end ? std::clamp<Wide>(*end < 0 ? *end + extent : *end, low, high) : absent;
  };
  const Wide start = resolve(range.start, backwards ? high : low);
  const Wide stop = resolve(range.stop, backwards ? low : high);
  std::int64_t length = 0;
  for (Wide i = start; backwards ? i > stop : i < stop; i += range.step) ++length;
  return pick(x, axis, length,
              [&](std::int64_t i) { return static_cast<std::int64_t>(start) + i * range.step; });
}

/// The coordinate that a copying mode reads for `i`, which counts from the input's first cell.
std::int64_t fold(std::int64_t i, std::int64_t extent, PadWidth width, PadMode mode) {
  if (mode == PadMode::kEdge) return std::clamp<std::int64_t>(i, 0, extent - 1);
  if (mode == PadMode::kWrap) {
    const std::int64_t first = std::max<std::int64_t>(-width.before, 0);
    return first + modulo(i - first, extent - first - std::max<std::int64_t>(-width.after, 0));
  }
  if (extent == 1) return 0;
  const bool reflect = mode == PadMode::kReflect;
  const std::int64_t period = reflect ? 2 * extent - 2 : 2 * extent;
  const std::int64_t phase = modulo(i, period);
  return phase < extent ? phase : period - phase - (reflect ? 0 : 1);
}

/// The shape of `x` with one cell on `axis`, filled with `value`.
Tensor border(const Tensor& x, std::int64_t axis, const Scalar& value) {
  Ints shape = x.shape;
  shape[axis] = 1;
  Tensor constant(x.dtype, {});
  store_scalar(value, x.dtype, constant.cell(0));
  return broadcast_to(constant, shape);
}

void add_leading_axes(Ints& shape, std::size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
}

}  // namespace

Tensor concat(const std::vector<Tensor>& inputs, std::int64_t axis, DType dtype) {
  axis = from_front(axis, inputs[0].rank());
  Ints shape = inputs[0].shape;
  shape[axis] = 0;
  for (const Tensor& input : inputs) shape[axis] += input.shape[axis];
  Tensor result(dtype, shape);
  const std::int64_t outer = cells_before(shape, axis);
  const std::int64_t inner = cells_after(shape, axis);
  std::int64_t position = 0;
  for (const Tensor& input : inputs) {
    const Tensor cast = astype(input, dtype);
    const std::int64_t run = input.shape[axis] * inner;
    for (std::int64_t row = 0; row < outer; ++row) {
      copy_cells(cast, row * run, run, result, row * shape[axis] * inner + position);
    }
    position += run;
  }
  return result;
}

Tensor stack(std::vector<Tensor> inputs, std::int64_t axis, DType dtype) {
  axis = from_front(axis, inputs[0].rank() + 1);
  for (Tensor& input : inputs) input.shape.insert(input.shape.begin() + axis, 1);
  return concat(inputs, axis, dtype);
}

Tensor pad_stack(std::vector<Tensor> inputs, const Ints& shape, const Scalar& value) {
  for (Tensor& input : inputs) {
    std::vector<PadWidth> widths(input.rank());
    for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
      widths[axis] = {0, shape[axis] - input.shape[axis]};
    }
    input = pad(input, widths, PadMode::kConstant, {{value}});
  }
  return stack(inputs, 0, inputs[0].dtype);
}

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  axis = from_front(axis, x.rank());
  const Tensor widened = astype(indices, DType::kInt64);
  const Tensor flat = pick(x, axis, indices.cells(), [&](std::int64_t i) {
    return modulo(static_cast<std::int64_t>(load_bits(DType::kInt64, widened.cell(i))),
                  x.shape[axis]);
  });
  Ints shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return reshape(flat, shape);
}

Tensor slice(Tensor x, const std::vector<Range>& ranges, const Ints& axes) {
  for (std::int64_t i = 0; i < std::ssize(ranges); ++i) {
    x = slice_axis(x, axes.empty() ? i : from_front(axes[i], x.rank()), ranges[i]);
  }
  return x;
}

Tensor dynamic_slice(Tensor x, const Tensor& starts, const Ints& sizes) {
  const Tensor widened = astype(starts, DType::kInt64);
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const std::uint64_t bits = load_bits(DType::kInt64, widened.cell(axis));
    Wide start = is_signed_integer(starts.dtype) ? Wide{static_cast<std::int64_t>(bits)} : bits;
    if (start < 0) start += x.shape[axis];
    const auto first =
        static_cast<std::int64_t>(std::clamp<Wide>(start, 0, x.shape[axis] - sizes[axis]));
    x = slice_axis(x, axis, {first, first + sizes[axis]});
  }
  return x;
}

std::vector<Tensor> split_at(const Tensor& x, const Ints& points, std::int64_t axis) {
  axis = from_front(axis, x.rank());
  std::vector<Tensor> parts;
  Range range;
  for (const std::int64_t point : points) {
    parts.push_back(slice_axis(x, axis, {range.start, point}));
    range.start = point;
  }
  parts.push_back(slice_axis(x, axis, range));
  return parts;
}

// Axis by axis, so that a corner takes the value of its highest-numbered axis.
Tensor pad(Tensor x, const std::vector<PadWidth>& widths, PadMode mode,
           const std::vector<PadValue>& values) {
  Ints shape = x.shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const PadWidth width = widths[axis % widths.size()];
    shape[axis] = static_cast<std::int64_t>(Wide{shape[axis]} + width.before + width.after);
  }
  // Then an axis may have no cells to copy.
  if (product(shape) == 0) return {x.dtype, shape};
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const PadWidth width = widths[axis % widths.size()];
    if (width.before == 0 && width.after == 0) continue;
    const std::int64_t extent = x.shape[axis];
    const std::int64_t length = shape[axis];
    if (mode == PadMode::kConstant) {
      const PadValue value = values.empty() ? PadValue{0} : values[axis % values.size()];
      x = concat({border(x, axis, value.before), x, border(x, axis, value.after)}, axis, x.dtype);
      x = pick(x, axis, length, [&](std::int64_t i) {
        return std::clamp<std::int64_t>(i - width.before, -1, extent) + 1;
      });
    } else {
      x = pick(x, axis, length,
               [&](std::int64_t i) { return fold(i - width.before, extent, width, mode); });
    }
  }
  return x;
}

Tensor neg(Tensor x) {
  for (std::int64_t i = 0; i < x.cells(); ++i) neg_cell(x.dtype, x.cell(i));
  return x;
}

Tensor abs(const Tensor& x) {
  Tensor result(real_part_of(x.dtype), x.shape);
  for (std::int64_t i = 0; i < x.cells(); ++i) abs_cell(x.dtype, x.cell(i), result.cell(i));
  result.slack = is_complex(x.dtype) ? std::vector(x.cells(), Slack::kOneUlp) : x.slack;
  return result;
}

Tensor astype(const Tensor& x, DType dtype) {
  if (dtype == x.dtype) return x;
  if (holds_float4(x.dtype) || holds_float4(dtype)) return cast_float4(x, dtype);
  Tensor result(dtype, x.shape);
  for (std::int64_t i = 0; i < x.cells(); ++i) cast_cell(x.dtype, x.cell(i), dtype, result.cell(i));
  result.slack.assign(x.cells(), Slack::kAnyNan);
  return result;
}

Tensor flip(Tensor x, const Ints& axes) {
  return slice(std::move(x), std::vector(axes.size(), Range{.step = -1}), axes);
}

Tensor roll(Tensor x, const Ints& shifts, const Ints& axes) {
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const std::int64_t axis = from_front(axes[k], x.rank());
    const std::int64_t extent = x.shape[axis];
    x = pick(x, axis, extent, [&](std::int64_t i) { return modulo(Wide{i} - shifts[k], extent); });
  }
  return x;
}

Tensor tile(Tensor x, Ints counts) {
  add_leading_axes(x.shape, counts.size());
  add_leading_axes(counts, x.shape.size());
  for (std::int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (counts[axis] == 1) continue;
    const std::int64_t extent = x.shape[axis];
    x = pick(x, axis, extent * counts[axis], [&](std::int64_t i) { return i % extent; });
  }
  return x;
}

Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis) {
  axis = from_front(axis, x.rank());
  return pick(x, axis, x.shape[axis] * count, [&](std::int64_t i) { return i / count; });
}

Tensor transpose(const Tensor& x, const Ints& axes) {
  Ints shape;
  Ints strides;
  for (const std::int64_t axis : axes) {
    shape.push_back(x.shape[from_front(axis, x.rank())]);
    strides.push_back(cells_after(x.shape, from_front(axis, x.rank())));
  }
  Tensor result(x.dtype, shape);
  for_each_cell(shape, strides, [&](std::int64_t index, std::int64_t source) {
    copy_cells(x, source, 1, result, index);
  });
  return result;
}

Tensor broadcast_to(Tensor x, const Ints& shape) {
  add_leading_axes(x.shape, shape.size());
  Ints counts = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.shape[axis] == shape[axis]) counts[axis] = 1;
  }
  return tile(std::move(x), counts);
}

Tensor reshape(Tensor x, Ints shape) {
  x.shape = std::move(shape);
  return x;
}

}  // namespace restride::test::reference

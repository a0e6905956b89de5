#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

namespace restride {
namespace {

/// Each part of a split costs memory even if it is empty.
constexpr std::int64_t kMaxParts = std::int64_t{1} << 24;

/// A bound as Python reads it: from the back if negative, then clamped to [lowest, highest].
std::int64_t clamped(std::int64_t bound, std::int64_t extent, std::int64_t lowest,
                     std::int64_t highest) {
  return std::clamp(bound < 0 ? bound + extent : bound, lowest, highest);
}

/// The cells from the first to the last that `range` may visit, in rising order.
Interval covered(const Range& range, std::int64_t extent) {
  if (range.step > 0) {
    return {range.start ? clamped(*range.start, extent, 0, extent) : 0,
            range.stop ? clamped(*range.stop, extent, 0, extent) : extent};
  }
  return {range.stop ? clamped(*range.stop, extent, -1, extent - 1) + 1 : 0,
          range.start ? clamped(*range.start, extent, -1, extent - 1) + 1 : extent};
}

Value sliced(const Value& x, std::size_t axis, const Range& range) {
  const Interval cells = covered(range, x.shape()[axis]);
  if (cells.empty()) return ops::narrowed(x, axis, cells);
  Value result = graph::moved(
      x, graph::Rearrange{axis, cells.size(), {{.from = cells, .reversed = range.step < 0}}});
  // Clamped first, since the most negative step has no negation.
  const std::int64_t step = std::abs(std::clamp(range.step, -cells.size(), cells.size()));
  return step == 1 ? result : graph::moved(result, graph::Thin{axis, step});
}

/// `bounds(i)` gives the cells of part i.
template <class Bounds>
std::vector<Value> parts_of(const Value& x, std::size_t axis, std::int64_t count, Bounds bounds) {
  if (count > kMaxParts) {
    fail(ErrorKind::kValue, "split", "there are ", count, " parts, but the limit is ", kMaxParts);
  }
  std::vector<Value> parts;
  parts.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) parts.push_back(ops::narrowed(x, axis, bounds(i)));
  return parts;
}

std::vector<Value> split_like(const Value& x, std::int64_t axis, Span<MutableView> outputs) {
  const std::size_t index = ops::check_axis("split", axis, x.shape().size());
  Dims ends;
  for (const MutableView& output : outputs) {
    const Dims& shape = output.layout.shape;
    ends.push_back(
        size_sum(ends.empty() ? 0 : ends.back(), index < shape.size() ? shape[index] : 0));
  }
  if (ends.empty() || ends.back() != x.shape()[index]) {
    fail(ErrorKind::kValue, "split", "the outputs end at ", ends, " on axis ", index,
         ", but must cover its ", x.shape()[index], " cells");
  }
  ends.pop_back();
  return split_at(x, ends, axis);
}

}  // namespace

Value slice(const Value& x, Span<Range> ranges, const IntegerList& given_axes) {
  const Span<std::int64_t> axes = given_axes.checked("slice", "axes");
  const std::size_t rank = x.shape().size();
  if (axes.empty() && ranges.size() > rank) {
    fail(ErrorKind::kValue, "slice", "there are ", ranges.size(), " ranges, but x has rank ", rank);
  }
  if (!axes.empty() && ranges.size() != axes.size()) {
    fail(ErrorKind::kValue, "slice", "axes is ", axes, ", but there are ", ranges.size(),
         " ranges");
  }
  const Dims indexes = ops::check_distinct_axes("slice", axes, rank);
  Value result = x;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const Range& range = ranges[i];
    const std::size_t axis = axes.empty() ? i : indexes[i];
    if (range.step == 0) {
      fail(ErrorKind::kValue, "slice", "the step of axis ", axis, " is 0, but must not be zero");
    }
    if (range.start || range.stop || range.step != 1) result = sliced(result, axis, range);
  }
  return result;
}

std::vector<Value> split(const Value& x, std::int64_t sections, std::int64_t axis) {
  const std::size_t index = ops::check_axis("split", axis, x.shape().size());
  const std::int64_t extent = x.shape()[index];
  if (sections <= 0 || extent % sections != 0) {
    fail(ErrorKind::kValue, "split", "sections is ", sections,
         ", but must be positive and divide the ", extent, " cells of axis ", index);
  }
  const std::int64_t size = extent / sections;
  return parts_of(x, index, sections,
                  [&](std::int64_t i) { return Interval{i * size, (i + 1) * size}; });
}

std::vector<Value> split_at(const Value& x, const IntegerList& given_points, std::int64_t axis) {
  const Span<std::int64_t> points = given_points.checked("split", "points");
  const std::size_t index = ops::check_axis("split", axis, x.shape().size());
  const auto last = static_cast<std::int64_t>(points.size());
  return parts_of(x, index, last + 1, [&](std::int64_t i) {
    Range range;
    if (i > 0) range.start = points[i - 1];
    if (i < last) range.stop = points[i];
    return covered(range, x.shape()[index]);
  });
}

// The one-shot calls.

void slice(const View& x, Span<Range> ranges, const IntegerList& axes, const MutableView& out) {
  ops::unary_one_shot(
      "slice", x, out, [&](const Value& value) { return slice(value, ranges, axes); }, ranges,
      axes.checked("slice", "axes"));
}

void split(const View& x, std::int64_t axis, Span<MutableView> outputs) {
  ops::one_shot(
      "split", x, outputs, [&](Span<Value> values) { return split_like(values[0], axis, outputs); },
      axis);
}

}  // namespace restride

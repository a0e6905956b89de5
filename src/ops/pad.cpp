#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

// Positions here count from the operand's first cell, so those of the front padding are negative.

namespace restride {
namespace {

/// One pad makes up to 3^axes pieces. It may go past the usual budget, so that a single call on up
/// to nine axes needs no workspace.
constexpr std::size_t kPadBudget = 1 << 14;

template <class T>
const T& entry_for(Span<T> entries, std::size_t axis) {
  return entries[entries.size() == 1 ? 0 : axis];
}

/// The cells of an axis that survive the negative widths.
Interval kept_cells(std::int64_t extent, PadWidth width) {
  return Interval{0, extent}.intersection({-width.before, extent + width.after});
}

Dims padded_shape(const Dims& shape, Span<PadWidth> widths) {
  Dims result = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = entry_for(widths, axis);
    if (std::min(before, after) < -kMaxBytes || std::max(before, after) > kMaxBytes) {
      fail(ErrorKind::kValue, "pad", "the widths of axis ", axis, " are ", Dims{before, after},
           ", which is too large: the limit is 2^56");
    }
    result[axis] += before + after;
    if (result[axis] < 0) {
      fail(ErrorKind::kValue, "pad", "the widths of axis ", axis, " are ", Dims{before, after},
           ", but cannot crop more than its ", shape[axis], " cells");
    }
  }
  return result;
}

void check_has_cells_to_copy(const Dims& shape, const Dims& padded, Span<PadWidth> widths,
                             PadMode mode) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const PadWidth width = entry_for(widths, axis);
    if (shape[axis] == 0 && padded[axis] > 0) {
      fail(ErrorKind::kValue, "pad", "axis ", axis,
           " is empty, so only mode constant can pad it by ", Dims{width.before, width.after});
    }
    if (mode == PadMode::kWrap && kept_cells(shape[axis], width).empty() &&
        cell_count(padded) > 0) {
      fail(ErrorKind::kValue, "pad", "the widths of axis ", axis, " are ",
           Dims{width.before, width.after}, ", but must leave one of its ", shape[axis],
           " cells to wrap");
    }
  }
}

/// Lists the segments that pad one axis.
class AxisPadder {
 public:
  AxisPadder(std::size_t axis, std::int64_t extent, PadWidth width, std::size_t least_budget)
      : extent_(extent),
        before_(width.before),
        kept_(kept_cells(extent_, width)),
        front_{-width.before, std::min<std::int64_t>(0, extent_ + width.after)},
        back_{std::max(extent_, -width.before), extent_ + width.after},
        result_{axis, extent_ + width.before + width.after, {}, {}, least_budget} {
    result_.segments.reserve(3);
    place({.from = kept_, .to = kept_.lo + before_});
  }

  graph::Rearrange with_constants(const map::SourcePtr& front, const map::SourcePtr& back) && {
    if (!front_.empty()) result_.borders.push_back({front_.shifted(before_), front});
    if (!back_.empty()) result_.borders.push_back({back_.shifted(before_), back});
    return std::move(result_);
  }

  graph::Rearrange with_copies(PadMode mode) && {
    const std::int64_t n = extent_;
    if (mode == PadMode::kWrap) {
      repeat({.from = kept_, .to = kept_.lo, .spacing = kept_.size()});
    } else if (mode == PadMode::kEdge || n == 1) {
      repeat_in(front_, {.from = {0, 1}, .spacing = 1});
      repeat_in(back_, {.from = {n - 1, n}, .spacing = 1});
    } else if (mode == PadMode::kReflect) {
      repeat({.from = {0, n - 1}, .spacing = 2 * n - 2});
      repeat({.from = {1, n}, .to = n - 1, .reversed = true, .spacing = 2 * n - 2});
    } else {
      repeat({.from = {0, n}, .spacing = 2 * n});
      repeat({.from = {0, n}, .to = n, .reversed = true, .spacing = 2 * n});
    }
    return std::move(result_);
  }

 private:
  void place(const map::Segment& segment) {
    if (!segment.from.empty() && segment.times > 0) result_.segments.push_back(segment);
  }

  void repeat(const map::Segment& pattern) {
    repeat_in(front_, pattern);
    repeat_in(back_, pattern);
  }

  /// Places what falls in `region` of the copies of `pattern` at all multiples of its spacing.
  void repeat_in(Interval region, map::Segment pattern) {
    if (region.empty()) return;
    const std::int64_t first = ceil_div(region.lo - pattern.to, pattern.spacing);
    const std::int64_t end = std::max(
        first, floor_div(region.hi - pattern.from.size() - pattern.to, pattern.spacing) + 1);
    for (const std::int64_t partial : {first - 1, end}) {
      const std::int64_t start = pattern.to + partial * pattern.spacing;
      const Interval part = Interval{0, pattern.from.size()}.intersection(region.shifted(-start));
      const Interval from = pattern.reversed
                                ? Interval{pattern.from.hi - part.hi, pattern.from.hi - part.lo}
                                : part.shifted(pattern.from.lo);
      place({from, start + part.lo + before_, pattern.reversed});
    }
    pattern.to += first * pattern.spacing + before_;
    pattern.times = end - first;
    place(pattern);
  }

  std::int64_t extent_;
  std::int64_t before_;
  Interval kept_;
  Interval front_;
  Interval back_;
  graph::Rearrange result_;
};

/// The constants before and after each axis, with equal neighbours sharing one source.
std::vector<map::SourcePtr> constant_sources(Span<PadValue> values, DType dtype) {
  std::vector<map::SourcePtr> sources;
  const auto add = [&](Constant cell) {
    const bool repeated = !sources.empty() && std::get<Constant>(sources.back()->content) == cell;
    sources.push_back(repeated ? sources.back() : map::make_source(dtype, std::move(cell)));
  };
  for (const PadValue& value : values) {
    add(to_constant("pad", value.before, dtype));
    add(to_constant("pad", value.after, dtype));
  }
  if (values.empty()) add(zero_constant("pad", dtype));
  return sources;
}

}  // namespace

Value pad(const Value& x, const PadWidths& given_widths, PadMode mode, Span<PadValue> values) {
  const Span<PadWidth> widths = given_widths.checked();
  const Dims& shape = x.shape();
  if (widths.size() != 1 && widths.size() != shape.size()) {
    fail(ErrorKind::kValue, "pad", "there are widths for ", widths.size(), " axes, but x has rank ",
         shape.size());
  }
  if (values.size() > 1 && values.size() != shape.size()) {
    fail(ErrorKind::kValue, "pad", "there are constants for ", values.size(),
         " axes, but x has rank ", shape.size());
  }
  if (mode < PadMode::kConstant || mode > PadMode::kWrap) {
    fail(ErrorKind::kValue, "pad", "mode is ", static_cast<int>(mode), ", which is no PadMode");
  }
  if (mode != PadMode::kConstant && !values.empty()) {
    fail(ErrorKind::kValue, "pad", "constants are given, but only mode constant takes them");
  }
  const Dims padded = padded_shape(shape, widths);
  check_shape("pad", "the result", padded, x.dtype());
  std::vector<map::SourcePtr> constants;
  if (mode == PadMode::kConstant) {
    constants = constant_sources(values, x.dtype());
  } else {
    check_has_cells_to_copy(shape, padded, widths, mode);
  }
  if (cell_count(padded) == 0) return ops::empty(x.dtype(), padded);

  // In rising order of axes, so that a corner belongs to its highest one.
  Value result = x;
  std::size_t least_budget = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const PadWidth width = entry_for(widths, axis);
    if (width.before == 0 && width.after == 0) continue;
    AxisPadder padder(axis, shape[axis], width, least_budget);
    result =
        graph::moved(result, constants.empty() ? std::move(padder).with_copies(mode)
                                               : std::move(padder).with_constants(
                                                     constants[2 * axis % constants.size()],
                                                     constants[(2 * axis + 1) % constants.size()]));
    check_shape("pad", "x, padded but not yet cropped,", result.shape(), x.dtype());
    least_budget = kPadBudget;
  }
  return result;
}

// The one-shot calls.

void pad(const View& x, const PadWidths& widths, PadMode mode, const MutableView& out) {
  ops::unary_one_shot(
      "pad", x, out, [&](const Value& value) { return pad(value, widths, mode); }, widths.checked(),
      mode);
}

void pad(const View& x, const PadWidths& widths, Span<PadValue> values, const MutableView& out) {
  ops::unary_one_shot(
      "pad", x, out,
      [&](const Value& value) { return pad(value, widths, PadMode::kConstant, values); },
      widths.checked(), values);
}

}  // namespace restride

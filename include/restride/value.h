#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "restride/arguments.h"
#include "restride/export.h"
#include "restride/integer_list.h"
#include "restride/pad_widths.h"
#include "restride/span.h"
#include "restride/tensor.h"

// The operators on symbolic values. They check their arguments and infer the result's shape, touch
// no data, and mean what NumPy's functions of the same names mean. A negative axis counts from the
// back. Chain any number of them, then make a Plan.

namespace restride {

namespace detail {
struct ValueNode;
}

/// A tensor that is described but not computed. Immutable, and cheap to copy.
class RESTRIDE_API Value {
 public:
  /// A placeholder for one input of a plan.
  explicit Value(const Layout& layout);

  DType dtype() const;
  const Dims& shape() const;

 private:
  friend struct detail::ValueNode;
  explicit Value(std::shared_ptr<const detail::ValueNode> node) : node_(std::move(node)) {}

  std::shared_ptr<const detail::ValueNode> node_;
};

/// Joins along an existing axis. Each input is cast to `dtype`; without one, they must agree.
RESTRIDE_API Value concat(Span<Value> inputs, std::int64_t axis = 0,
                          std::optional<DType> dtype = std::nullopt);

/// Joins along a new axis.
RESTRIDE_API Value stack(Span<Value> inputs, std::int64_t axis = 0,
                         std::optional<DType> dtype = std::nullopt);

/// Pads each input at its ends to `shape`, and stacks them on a new first axis. If `shape` is
/// empty, each axis gets the largest extent of any input. The inputs must agree in dtype and rank.
RESTRIDE_API Value pad_stack(Span<Value> inputs, const IntegerList& shape = {},
                             const Scalar& value = 0);

/// `ranges[i]` of axis `axes[i]`; of the leading axes if `axes` is empty.
RESTRIDE_API Value slice(const Value& x, Span<Range> ranges, const IntegerList& axes = {});

/// The window of shape `sizes` at `starts`, a vector of integers that is read when the plan runs. A
/// negative start counts from the back, and each is then clamped so that the window fits.
RESTRIDE_API Value dynamic_slice(const Value& x, const Value& starts, const IntegerList& sizes);

/// The cells of `axis` at `indices`, whose shape takes the place of that axis. The indices are
/// integers that are read when the plan runs, and a negative one counts from the back. A run that
/// needs any cell of the result checks them all before it writes. Only the CPU runs such a plan.
RESTRIDE_API Value take(const Value& x, const Value& indices, std::int64_t axis);

/// The same, with the cells of `x` counted in C order.
RESTRIDE_API Value take(const Value& x, const Value& indices);

/// `sections` equal parts.
RESTRIDE_API std::vector<Value> split(const Value& x, std::int64_t sections, std::int64_t axis = 0);

/// The parts `:points[0]`, `points[0]:points[1]`, ..., `points[n - 1]:`.
RESTRIDE_API std::vector<Value> split_at(const Value& x, const IntegerList& points,
                                         std::int64_t axis = 0);

/// `widths` and `values` have one entry per axis, or one for all. `values` is for kConstant alone
/// and defaults to zero; a corner takes the value of its highest-numbered axis.
RESTRIDE_API Value pad(const Value& x, const PadWidths& widths, PadMode mode = PadMode::kConstant,
                       Span<PadValue> values = {});

/// One constant for both ends of every axis.
template <std::convertible_to<Scalar> Number>
Value pad(const Value& x, const PadWidths& widths, PadMode mode, const Number& value) {
  return pad(x, widths, mode, PadValue{value});
}

/// Floats have their sign bit flipped, NaNs too; integers wrap.
RESTRIDE_API Value neg(const Value& x);

/// The most negative integer stays as it is; a complex number gives a real one.
RESTRIDE_API Value abs(const Value& x);

/// Rounds to nearest even. From float to integer it truncates and saturates, and NaN gives 0.
///
/// A cast to kFloat4Pair halves the last axis, which must be even, and a cast from it doubles that
/// axis. No other operator casts that dtype.
RESTRIDE_API Value astype(const Value& x, DType dtype);

/// Reverses each of `axes`, or all axes if the argument is left out.
RESTRIDE_API Value flip(const Value& x, const IntegerList& axes);
RESTRIDE_API Value flip(const Value& x);

/// Rotates axis `axes[i]` by `shifts[i]`, or each of `axes` by the only shift. The shifts of a
/// repeated axis add up.
RESTRIDE_API Value roll(const Value& x, const IntegerList& shifts, const IntegerList& axes);

/// Rotates all cells as one row in C order, and keeps the shape.
RESTRIDE_API Value roll(const Value& x, const IntegerList& shifts);

/// Repeats the whole tensor. `counts` and the shape are aligned at their last axes.
RESTRIDE_API Value tile(const Value& x, const IntegerList& counts);

/// Repeats each cell `count` times along `axis`.
RESTRIDE_API Value repeat(const Value& x, std::int64_t count, std::int64_t axis);

/// Repeats each cell `count` times, in C order. The result has one axis.
RESTRIDE_API Value repeat(const Value& x, std::int64_t count);

/// Axis i of the result is axis `axes[i]` of `x`. Without `axes`, their order is reversed.
RESTRIDE_API Value transpose(const Value& x, const IntegerList& axes);
RESTRIDE_API Value transpose(const Value& x);

RESTRIDE_API Value broadcast_to(const Value& x, const IntegerList& shape);

/// In C order. One extent may be -1, and is then inferred.
RESTRIDE_API Value reshape(const Value& x, const IntegerList& shape);

}  // namespace restride

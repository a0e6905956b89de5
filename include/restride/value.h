#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "restride/arguments.h"
#include "restride/export.h"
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
RESTRIDE_API Value pad_stack(Span<Value> inputs, Span<std::int64_t> shape = {},
                             const Scalar& value = 0);

/// `ranges[i]` of axis `axes[i]`; of the leading axes if `axes` is empty.
RESTRIDE_API Value slice(const Value& x, Span<Range> ranges, Span<std::int64_t> axes = {});

/// The window of shape `sizes` at `starts`, a vector of integers that is read when the plan runs. A
/// negative start counts from the back, and each is then clamped so that the window fits.
RESTRIDE_API Value dynamic_slice(const Value& x, const Value& starts, Span<std::int64_t> sizes);

/// The cells of `axis` at `indices`, whose shape takes the place of that axis. The indices are
/// integers that are read when the plan runs, and a negative one counts from the back. A run that
/// needs any cell of the result checks them all before it writes. Only the CPU runs such a plan.
RESTRIDE_API Value take(const Value& x, const Value& indices, std::int64_t axis = 0);

/// `sections` equal parts.
RESTRIDE_API std::vector<Value> split(const Value& x, std::int64_t sections, std::int64_t axis = 0);

/// The parts `:points[0]`, `points[0]:points[1]`, ..., `points[n - 1]:`.
RESTRIDE_API std::vector<Value> split_at(const Value& x, Span<std::int64_t> points,
                                         std::int64_t axis = 0);

/// `widths` and `values` have one entry per axis, or one for all. `values` is for kConstant alone
/// and defaults to zero; a corner takes the value of its highest-numbered axis.
RESTRIDE_API Value pad(const Value& x, Span<PadWidth> widths, PadMode mode = PadMode::kConstant,
                       Span<PadValue> values = {});

/// Floats have their sign bit flipped, NaNs too; integers wrap.
RESTRIDE_API Value neg(const Value& x);

/// The most negative integer stays as it is; a complex number gives a real one.
RESTRIDE_API Value abs(const Value& x);

/// Rounds to nearest even. From float to integer it truncates and saturates, and NaN gives 0.
RESTRIDE_API Value astype(const Value& x, DType dtype);

/// Reverses each of `axes`.
RESTRIDE_API Value flip(const Value& x, Span<std::int64_t> axes);

/// Rotates axis `axes[i]` by `shifts[i]`. The shifts of a repeated axis add up.
RESTRIDE_API Value roll(const Value& x, Span<std::int64_t> shifts, Span<std::int64_t> axes);

/// Repeats the whole tensor. `counts` and the shape are aligned at their last axes.
RESTRIDE_API Value tile(const Value& x, Span<std::int64_t> counts);

/// Repeats each cell `count` times along `axis`.
RESTRIDE_API Value repeat(const Value& x, std::int64_t count, std::int64_t axis);

/// Axis i of the result is axis `axes[i]` of `x`.
RESTRIDE_API Value transpose(const Value& x, Span<std::int64_t> axes);

RESTRIDE_API Value broadcast_to(const Value& x, Span<std::int64_t> shape);

/// In C order. One extent may be -1, and is then inferred.
RESTRIDE_API Value reshape(const Value& x, Span<std::int64_t> shape);

}  // namespace restride

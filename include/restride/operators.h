#pragma once

#include <concepts>
#include <cstdint>

#include "restride/arguments.h"
#include "restride/export.h"
#include "restride/input_views.h"
#include "restride/integer_list.h"
#include "restride/pad_widths.h"
#include "restride/span.h"
#include "restride/tensor.h"

// One-shot calls: each plans (or finds its plan in a cache) and runs. The arguments mean what they
// mean in value.h, and may be left out where they may be there. `out` must have the result's shape,
// and the result is cast to its dtype. It may overlap the inputs in any way: the result is as if
// they were all read first. They run on the CPU; other devices take a Plan.

namespace restride {

RESTRIDE_API void concat(InputViews inputs, std::int64_t axis, const MutableView& out);
inline void concat(InputViews inputs, const MutableView& out) { concat(inputs, 0, out); }

RESTRIDE_API void stack(InputViews inputs, std::int64_t axis, const MutableView& out);
inline void stack(InputViews inputs, const MutableView& out) { stack(inputs, 0, out); }

/// `out[i]` is input i, padded at its ends with `value`.
RESTRIDE_API void pad_stack(InputViews inputs, const Scalar& value, const MutableView& out);
inline void pad_stack(InputViews inputs, const MutableView& out) { pad_stack(inputs, 0, out); }

RESTRIDE_API void take(const View& x, const View& indices, std::int64_t axis,
                       const MutableView& out);
RESTRIDE_API void take(const View& x, const View& indices, const MutableView& out);

RESTRIDE_API void slice(const View& x, Span<Range> ranges, const IntegerList& axes,
                        const MutableView& out);
inline void slice(const View& x, Span<Range> ranges, const MutableView& out) {
  slice(x, ranges, {}, out);
}

/// The window has the shape of `out`.
RESTRIDE_API void dynamic_slice(const View& x, const View& starts, const MutableView& out);

/// Consecutive parts, as long as the outputs are on `axis`. Together they must cover it.
RESTRIDE_API void split(const View& x, std::int64_t axis, Span<MutableView> outputs);

RESTRIDE_API void pad(const View& x, const PadWidths& widths, PadMode mode, const MutableView& out);

/// Pads with zeros.
inline void pad(const View& x, const PadWidths& widths, const MutableView& out) {
  pad(x, widths, PadMode::kConstant, out);
}

/// Pads with constants.
RESTRIDE_API void pad(const View& x, const PadWidths& widths, Span<PadValue> values,
                      const MutableView& out);

/// Pads with one constant.
template <std::convertible_to<Scalar> Number>
void pad(const View& x, const PadWidths& widths, const Number& value, const MutableView& out) {
  pad(x, widths, PadValue{value}, out);
}

RESTRIDE_API void neg(const View& x, const MutableView& out);
RESTRIDE_API void abs(const View& x, const MutableView& out);

/// To the dtype of `out`. Unlike copy(), it also casts to and from kFloat4Pair.
RESTRIDE_API void astype(const View& x, const MutableView& out);

RESTRIDE_API void copy(const View& x, const MutableView& out);

RESTRIDE_API void flip(const View& x, const IntegerList& axes, const MutableView& out);
RESTRIDE_API void flip(const View& x, const MutableView& out);

RESTRIDE_API void roll(const View& x, const IntegerList& shifts, const IntegerList& axes,
                       const MutableView& out);
RESTRIDE_API void roll(const View& x, const IntegerList& shifts, const MutableView& out);

RESTRIDE_API void tile(const View& x, const IntegerList& counts, const MutableView& out);

RESTRIDE_API void repeat(const View& x, std::int64_t count, std::int64_t axis,
                         const MutableView& out);
RESTRIDE_API void repeat(const View& x, std::int64_t count, const MutableView& out);

RESTRIDE_API void transpose(const View& x, const IntegerList& axes, const MutableView& out);
RESTRIDE_API void transpose(const View& x, const MutableView& out);

/// To the shape of `out`.
RESTRIDE_API void broadcast_to(const View& x, const MutableView& out);

/// To the shape of `out`.
RESTRIDE_API void reshape(const View& x, const MutableView& out);

}  // namespace restride

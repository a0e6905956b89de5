#pragma once

#include <cstdint>

#include "restride/arguments.h"
#include "restride/export.h"
#include "restride/span.h"
#include "restride/tensor.h"

// One-shot calls: each plans (or finds its plan in a cache) and runs. The arguments mean what they
// mean in value.h. `out` must have the result's shape, and the result is cast to its dtype. It may
// overlap the inputs in any way: the result is as if they were all read first. They run on
// the CPU; other devices take a Plan.

namespace restride {

RESTRIDE_API void concat(Span<View> inputs, std::int64_t axis, const MutableView& out);
RESTRIDE_API void stack(Span<View> inputs, std::int64_t axis, const MutableView& out);

/// `out[i]` is input i, padded at its ends with `value`.
RESTRIDE_API void pad_stack(Span<View> inputs, const Scalar& value, const MutableView& out);

RESTRIDE_API void take(const View& x, const View& indices, std::int64_t axis,
                       const MutableView& out);
RESTRIDE_API void slice(const View& x, Span<Range> ranges, Span<std::int64_t> axes,
                        const MutableView& out);

/// The window has the shape of `out`.
RESTRIDE_API void dynamic_slice(const View& x, const View& starts, const MutableView& out);

/// Consecutive parts, as long as the outputs are on `axis`. Together they must cover it.
RESTRIDE_API void split(const View& x, std::int64_t axis, Span<MutableView> outputs);

RESTRIDE_API void pad(const View& x, Span<PadWidth> widths, PadMode mode, const MutableView& out);

/// Pads with constants.
RESTRIDE_API void pad(const View& x, Span<PadWidth> widths, Span<PadValue> values,
                      const MutableView& out);

RESTRIDE_API void neg(const View& x, const MutableView& out);
RESTRIDE_API void abs(const View& x, const MutableView& out);

/// Also the one-shot `astype`.
RESTRIDE_API void copy(const View& x, const MutableView& out);

RESTRIDE_API void flip(const View& x, Span<std::int64_t> axes, const MutableView& out);
RESTRIDE_API void roll(const View& x, Span<std::int64_t> shifts, Span<std::int64_t> axes,
                       const MutableView& out);
RESTRIDE_API void tile(const View& x, Span<std::int64_t> counts, const MutableView& out);
RESTRIDE_API void repeat(const View& x, std::int64_t count, std::int64_t axis,
                         const MutableView& out);
RESTRIDE_API void transpose(const View& x, Span<std::int64_t> axes, const MutableView& out);

/// To the shape of `out`.
RESTRIDE_API void broadcast_to(const View& x, const MutableView& out);

}  // namespace restride

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "graph/node.h"
#include "restride/value.h"

// What the operators share.

namespace restride::ops {

/// `axis` counted from the front.
std::size_t check_axis(std::string_view op, std::int64_t axis, std::size_t rank);

/// check_axis() for each, and no axis may come twice.
Dims check_distinct_axes(std::string_view op, Span<std::int64_t> axes, std::size_t rank);

/// A result with no cells.
Value empty(DType dtype, Dims shape);

/// The same cells in another shape, which is checked already.
Value reshaped(const Value& x, Dims shape);

/// The same cells on one axis.
Value flattened(const Value& x);

/// The cells of a range of one axis, which lies inside it.
Value narrowed(const Value& x, std::size_t axis, Interval cells);

/// Those casts of astype() that keep the shape, with errors in the name of `op`.
Value cast(std::string_view op, const Value& x, DType dtype);

}  // namespace restride::ops

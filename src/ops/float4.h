#pragma once

#include "restride/value.h"

// The casts of fp4 that lies two values to a byte. The callers have checked the dtypes and that the
// result is not too large.

namespace restride::ops {

/// From float32 or bfloat16 to kFloat4Packed or kFloat4Pair. `shape` holds the same values in the
/// same order.
Value packed_to_float4(const Value& x, DType dtype, Dims shape);

/// The way back.
Value unpacked_from_float4(const Value& x, DType dtype, Dims shape);

}  // namespace restride::ops

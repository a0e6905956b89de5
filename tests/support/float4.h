#pragma once

#include <cstdint>

#include "support/case.h"
#include "support/tensor.h"

// The reference's casts of packed fp4. It looks values up in a table of all sixteen.

namespace restride::test {

/// Whether it is kFloat4Pair or kFloat4Packed.
bool holds_float4(DType dtype);

/// One of the two dtypes holds fp4, and the other is float32 or bfloat16.
Tensor cast_float4(const Tensor& x, DType dtype);

/// One such cast between two random layouts. Any eight seeds in a row give all eight casts.
Case random_float4_cast(std::uint64_t seed);

}  // namespace restride::test

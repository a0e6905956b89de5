#pragma once

#include <string_view>
#include <vector>

#include "restride/dtype.h"
#include "restride/scalar.h"

namespace restride {

/// The bytes of one cell. A kFloat4Packed cell fills both halves of its byte.
using Constant = std::vector<unsigned char>;

/// Refuses a value that an integer type cannot hold; floats round, and overflow as in a cast.
Constant to_constant(std::string_view op, const Scalar& scalar, DType dtype);

/// Refuses the one type that has no zero.
Constant zero_constant(std::string_view op, DType dtype);

}  // namespace restride

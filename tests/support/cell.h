#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "restride/dtype.h"
#include "restride/scalar.h"

// The reference's arithmetic on single cells. It works on values with <cmath>, where the library
// works on bits, so that the two are unlikely to share a fault.

namespace restride::test {

/// Every dtype that has a name, and opaque cells of several sizes.
std::vector<DType> all_dtypes();

/// Whether astype() takes and gives it.
bool is_castable(DType dtype);
bool is_integer(DType dtype);
bool is_signed_integer(DType dtype);
bool is_complex(DType dtype);
bool has_neg(DType dtype);
bool has_abs(DType dtype);

/// The dtype of a complex number's two halves. Any other dtype gives itself.
DType real_part_of(DType dtype);

/// A cell of up to 8 bytes, as an unsigned number.
std::uint64_t load_bits(DType dtype, const std::byte* cell);

/// For a castable dtype that is not complex.
bool is_nan(DType dtype, const std::byte* cell);

void cast_cell(DType from, const std::byte* source, DType to, std::byte* destination);
void neg_cell(DType dtype, std::byte* cell);

/// The result has the dtype `real_part_of(dtype)`.
void abs_cell(DType dtype, const std::byte* source, std::byte* destination);

/// A number needs a castable dtype, unless it is zero.
void store_scalar(const Scalar& scalar, DType dtype, std::byte* cell);

}  // namespace restride::test

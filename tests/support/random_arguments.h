#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "restride/arguments.h"
#include "support/random.h"
#include "support/tensor.h"

// Valid arguments for the operators, in all their spellings.

namespace restride::test {

/// `axis`, counted from the front or from the back.
std::int64_t respell_axis(Random& random, std::int64_t axis, std::int64_t rank);

/// One or more different axes, counted from the front. `rank` is at least 1.
Ints random_axes(Random& random, std::int64_t rank);

/// Mostly a good part of the axis; sometimes none of it, or with the ends of int64.
Range random_range(Random& random, std::int64_t extent);

/// Mostly thin; sometimes negative, or wider than the axis.
PadWidth random_pad_width(Random& random, std::int64_t extent, PadMode mode);

Scalar random_scalar(Random& random, DType dtype);

/// The starts of a dynamic_slice of `shape`, in any integer dtype, and often out of range.
Tensor random_starts(Random& random, const Ints& shape);

/// Indices into an axis of `extent` cells, in any integer dtype. Some count from the back.
Tensor random_indices(Random& random, const Ints& shape, std::int64_t extent);

/// Another shape with as many cells.
Ints random_reshape(Random& random, const Ints& shape, std::int64_t max_rank);

std::string to_string(const std::vector<Range>& ranges);
std::string to_string(const std::vector<PadWidth>& widths);
std::string to_string(PadMode mode);

}  // namespace restride::test

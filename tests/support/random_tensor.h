#pragma once

#include <cstdint>

#include "restride/tensor.h"
#include "support/random.h"
#include "support/tensor.h"

namespace restride::test {

/// The ways in which a layout may differ from dense C order.
struct StrideOptions {
  bool permuted = true;
  bool gapped = true;
  bool negative = true;
  /// Strides and pointers that are no multiples of the cell size; odd offsets of packed cells.
  bool misaligned = true;
  /// Zero strides and sliding windows. Never for outputs.
  bool overlapping = true;
};

inline constexpr StrideOptions kDense = {false, false, false, false, false};

/// About `cells` cells, on axes that are either narrow (1 to 5 cells) or long.
Ints random_shape(Random& random, std::int64_t rank, std::int64_t cells);

/// Nearly half are dense whatever the options, since the tuned kernels serve those.
Layout random_layout(Random& random, DType dtype, const Ints& shape, const StrideOptions& options);

/// Random bits, mixed with values that casts get wrong: ties, limits, infinities and NaNs.
Tensor random_tensor(Random& random, DType dtype, const Ints& shape);

}  // namespace restride::test

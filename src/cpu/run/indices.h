#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/arithmetic.h"
#include "restride/tensor.h"

namespace restride::cpu {

/// How many indices fit a buffer on the stack.
inline constexpr std::int64_t kIndicesPerChunk = 512;

/// Whether kernels can read such indices where they lie.
inline bool are_dense_words(DType dtype, std::int64_t step) {
  return dtype.size() == sizeof(std::int64_t) && step == sizeof(std::int64_t);
}

/// Reads `count` integers of any type that lie `step` bytes apart.
void widen_indices(const char* indices, DType dtype, std::int64_t step, std::int64_t count,
                   std::int64_t* widened);

/// If an index is outside `allowed`, tells the value and the place of the first such, as an error
/// would. `allowed` ends at the extent of the axis.
std::optional<std::string> find_bad_index(const char* indices, const Layout& layout,
                                          Interval allowed);

}  // namespace restride::cpu

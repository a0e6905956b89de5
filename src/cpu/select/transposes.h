#pragma once

#include <cstdint>
#include <optional>

#include "cpu/select/part.h"

namespace restride::cpu {

/// A part that reads across the order of its source, seen as a matrix to transpose. The source's
/// rows become the destination's columns.
struct Matrix {
  /// The part's loops: those that repeat, those that pick a row in the order of the destination,
  /// and those that pick a column in the order of the source.
  map::Loops repeats;
  map::Loops row_loops;
  map::Loops column_loops;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// With what the kernel needs at least.
  std::int64_t padded_rows = 0;
  std::int64_t padded_columns = 0;
  /// Of the two copies, padded, that it takes in scratch memory.
  std::int64_t scratch_bytes = 0;
  /// To gather it into scratch memory, transpose it there and scatter it.
  double cycles = 0;
};

/// For a tidy part whose cells are its runs.
std::optional<Matrix> as_matrix(const Part& part);

/// For such a part: if the kernel takes it as it lies, the loop that is dense in the source. The
/// innermost is then the one that is dense in the destination.
const map::Loop* loop_to_transpose(const Part& part);

/// What that takes, if there is such a loop.
std::optional<double> transpose_cycles(const Part& part);

}  // namespace restride::cpu

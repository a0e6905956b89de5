#pragma once

#include <cstdint>

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// How many stores a row takes, which is also about its cycles.
std::int64_t stores_for(std::int64_t row_bytes);

/// The candidate that is always there: each part is copied row by row, or filled if it repeats one
/// cell. The parts need no cell kernels.
struct PlainRows {
  explicit PlainRows(Parts parts);

  /// Whether other candidates are worth planning.
  bool is_slow() const;

  std::int64_t bytes = 0;
  double cycles = 0;
};

/// For a part whose rows have been merged into cells.
void add_rows(BlockBuilder& block, const Part& part);

}  // namespace restride::cpu

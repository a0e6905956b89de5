#pragma once

#include <cstdint>
#include <optional>

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// How many stores a row takes, which is also about its cycles.
std::int64_t stores_for(std::int64_t row_bytes);

/// The mean cycles of a store of `bytes`, at addresses that are any multiples of `step`.
double store_cycles(std::int64_t bytes, std::int64_t step);

/// The candidate that is always there: each part is copied row by row, or filled if it repeats one
/// cell. The parts need no cell kernels.
struct PlainRows {
  explicit PlainRows(Parts parts);
  /// For a part whose rows have been merged into cells.
  explicit PlainRows(const Part& merged) { add(merged); }

  /// Whether other candidates are worth planning.
  bool is_slow() const;

  std::int64_t bytes = 0;
  std::int64_t stores = 0;
  double cycles = 0;

 private:
  void add(const Part& merged);
};

/// A cluster without gaps is first filled with its constant as one long row, and its other parts
/// are then written over that. The borders of a pad would otherwise be many short rows.
struct Background {
  Part fill;
  double cycles;
  /// Those of the constant parts that it makes needless.
  double replaced_cycles;
};

std::optional<Background> propose_background(Parts cluster);

/// For a part whose rows have been merged into cells.
void add_rows(BlockBuilder& block, const Part& part);

}  // namespace restride::cpu

#pragma once

#include <cstdint>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Tidies a part that needs at most masks, and makes each of its runs one cell.
void widen(Part& part);

/// Whether a widened part repeats its cell along a row, often enough to hold it and store.
bool is_fill(const Part& part);

/// What some parts take in plain rows. Other kernels are judged against it.
struct Work {
  explicit Work(Parts parts);

  /// Whether another kernel is worth a look.
  bool is_slow() const;

  std::int64_t bytes = 0;
  std::int64_t cycles = 0;
};

}  // namespace restride::cpu

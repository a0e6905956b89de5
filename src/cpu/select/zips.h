#pragma once

#include <optional>

#include "cpu/select/period.h"

// Plans for the kernels that go between a few long columns and short records.

namespace restride::cpu {

/// If the period, which has bytes, takes a cell from each of some dense columns, and if the zip
/// beats those cycles.
std::optional<Shuffle> plan_zip(const Period& period, double cycles_to_beat);

struct Unzip {
  Kernel kernel;
  UnzipTable table;
  /// The index of the loop that picks a column. The innermost steps from record to record.
  std::size_t column_loop;
  double cycles;
};

/// For a tidy part whose cells are its runs.
std::optional<Unzip> plan_unzip(const Part& part);

}  // namespace restride::cpu

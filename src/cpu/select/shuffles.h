#pragma once

#include <cstdint>
#include <limits>

#include "cpu/select/period.h"

namespace restride::cpu {

/// The size of a shuffle's table, and the cycles that the shuffle would take.
struct ShuffleOutline {
  /// What one round through the table writes.
  std::int64_t periods = 0;
  int vectors = 0;
  Windows windows = Windows::kPerLane;
  int slots = 0;
  int slots_of_source[ShuffleTable::kMaxSlots] = {};
  /// Infinite if no table fits.
  double cycles = std::numeric_limits<double>::infinity();
};

/// The period must have bytes.
ShuffleOutline propose_shuffle(const Period& period);
/// `dst_ahead` is BlockOptions::dst_ahead().
Shuffle build_shuffle(const Period& period, const ShuffleOutline& outline, std::int64_t dst_ahead);

}  // namespace restride::cpu

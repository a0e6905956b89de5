#pragma once

#include <cstdint>
#include <optional>

#include "cpu/select/period.h"

namespace restride::cpu {

/// A weave is a shuffle for periods whose table does not fit in registers: the planes of a small
/// pad, or a row of a concat of dozens of inputs. It can also cast what it writes.
struct WeaveOutline {
  std::int64_t periods_per_round;
  int rounds_per_batch;
  double cycles;
};

/// The period must have bytes.
std::optional<WeaveOutline> propose_weave(const Period& period);
Shuffle build_weave(const Period& period, const WeaveOutline& outline);

}  // namespace restride::cpu

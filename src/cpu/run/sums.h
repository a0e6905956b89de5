#pragma once

#include "cpu/run/addresses.h"
#include "cpu/sum_schedule.h"

namespace restride::cpu {

/// Writes a target that sums, on as many threads as are worth it.
void run_sum(const SumSchedule& sum, const Addresses& addresses);

}  // namespace restride::cpu

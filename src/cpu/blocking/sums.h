#pragma once

#include "cpu/sum_schedule.h"

namespace restride::cpu {

/// Cuts a target that sums into blocks of totals, and prepares its terms.
SumSchedule schedule_sum(const plan::Target& target);

}  // namespace restride::cpu

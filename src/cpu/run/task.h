#pragma once

#include "cpu/run/addresses.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// Runs the blocks that begin in a range of the schedule's cost, on this thread. `in_place` is that
/// of the bindings, and never goes with a schedule that streams.
void run_task(const Schedule& schedule, const Addresses& addresses, Interval costs, bool in_place);

/// The cost of the groups that have something to do when some sources are their own destinations.
std::int64_t cost_in_place(const Schedule& schedule, const Addresses& addresses);

}  // namespace restride::cpu

#pragma once

#include "cpu/run/addresses.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// Runs all groups of a schedule and then its nibbles, on as many threads as are worth it.
/// `in_place` has the meaning of Bindings::in_place, and is never set for a schedule that streams.
void run_groups(const Schedule& schedule, const Addresses& addresses, bool in_place);

}  // namespace restride::cpu

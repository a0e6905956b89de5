#pragma once

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// Chooses the kernels for one block, and adds their moves to the schedule. The parts are tidy,
/// sorted by destination and share no loops. They are used up.
Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options);

}  // namespace restride::cpu

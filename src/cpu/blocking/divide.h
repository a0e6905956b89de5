#pragma once

#include "cpu/schedule.h"

// The entry to this folder, which cuts a pass into groups and blocks.

namespace restride::cpu {

enum class Streaming { kIfLarge, kNever };

/// Schedules the targets of a pass, apart from those that sum and those of packed fp4. Pieces are
/// numbered through all targets.
Schedule divide(const plan::Program& program, const plan::Pass& pass,
                Streaming streaming = Streaming::kIfLarge);

}  // namespace restride::cpu

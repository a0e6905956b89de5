#pragma once

#include "cpu/schedule.h"

namespace restride::cpu {

enum class Streaming { kIfLarge, kNever };

/// Divides a pass into groups of blocks. Pieces are numbered through all its targets. Those of
/// packed fp4 and those that sum are left out: they have executors of their own.
Schedule divide(const plan::Program& program, const plan::Pass& pass,
                Streaming streaming = Streaming::kIfLarge);

}  // namespace restride::cpu

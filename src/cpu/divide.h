#pragma once

#include "cpu/schedule.h"

namespace restride::cpu {

/// Whether a schedule writes the target. The other kinds have executors of their own.
inline bool is_scheduled(const plan::Target& target) {
  return target.dtype != DType::kFloat4Packed && !target.sums();
}

enum class Streaming { kIfLarge, kNever };

/// Divides a pass into groups of blocks. Pieces are numbered through all its targets.
Schedule divide(const plan::Program& program, const plan::Pass& pass,
                Streaming streaming = Streaming::kIfLarge);

}  // namespace restride::cpu

#pragma once

#include <span>

#include "cpu/part.h"

namespace restride::cpu {

enum class Stores {
  kCached,
  kStreamed,  ///< Where rows are long enough for that.
};

/// Chooses the kernels for one block, and adds their moves to the schedule. The parts are tidy,
/// sorted by destination and share no loops. They are used up. `constants` is the program's.
Entries add_moves(Schedule& schedule, Parts parts, Stores stores,
                  std::span<const unsigned char> constants);

}  // namespace restride::cpu

#pragma once

#include <cstdint>
#include <span>

#include "cpu/part.h"

namespace restride::cpu {

struct BlockOptions {
  /// The program's.
  std::span<const unsigned char> constants;
  /// The schedule's. Rows that are long enough bypass the caches, unless the whole block does.
  bool streams = false;
  bool is_staged = false;
  /// If not 0, how far on in the source the next block lies, which is worth fetching early.
  std::int64_t next_src = 0;
};

/// Chooses the kernels for one block, and adds their moves to the schedule. The parts are tidy,
/// sorted by destination and share no loops. They are used up.
Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options);

}  // namespace restride::cpu

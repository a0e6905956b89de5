#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Adds the group that writes some parts. They share `depth` loops, and each block takes
/// `per_block` turns of the last of those. The parts are used up.
void add_group(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth,
               std::int64_t per_block);

/// Whether a streamed pass writes the parts straight from registers, with no scratch memory.
bool are_long_rows(Parts parts);

}  // namespace restride::cpu

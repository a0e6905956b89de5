#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Adds the group that writes some parts. They share `depth` loops, and each block takes
/// `per_block` iterations of the innermost of those. The parts are used up.
void add_group(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth,
               std::int64_t per_block);

/// Whether the parts are a transpose that the schedule streams without staging it.
bool streams_own_squares(const Schedule& schedule, Parts parts);

/// Whether a streamed pass can write the parts straight from registers, without staging them.
bool are_long_rows(Parts parts);

}  // namespace restride::cpu

#pragma once

#include "cpu/select/block_builder.h"

// Adds the moves of parts that need no cell kernels, by the methods that choose.h names. A method
// that goes through scratch memory comes back here for each of its simpler copies.

namespace restride::cpu {

void add_copy(BlockBuilder& block, Part part);

/// If one kernel can both rearrange and cast the cells of a tidy part, adds it and returns true.
bool add_casting_copy(BlockBuilder& block, Part& part);

/// The parts are sorted by destination. Those that interleave finely get one kernel for all.
void add_copies(BlockBuilder& block, Parts parts);

/// Copies the cells into scratch memory in the order of the part's loops, and then out of it. The
/// first copy applies the part's masks.
void add_through_scratch(BlockBuilder& block, Part part, Repeats repeats);

}  // namespace restride::cpu

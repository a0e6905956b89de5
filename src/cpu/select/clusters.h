#pragma once

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// Adds parts that need at most masks and are sorted by destination. Those whose cells interleave
/// finely get one kernel for all.
void add_copies(BlockBuilder& block, Parts parts);

}  // namespace restride::cpu

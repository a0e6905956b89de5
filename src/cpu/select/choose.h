#pragma once

#include <cstddef>

#include "cpu/select/block_builder.h"

// The kernels for one part that needs at most masks.

namespace restride::cpu {

void add_copy(BlockBuilder& block, Part part);

/// About the cycles that add_copy() would take, were there no shuffles.
double unshuffled_cycles(const BlockBuilder& block, Part part);

/// Adds parts that share `depth` loops as one shuffle, if that beats the cycles.
bool add_shuffle(BlockBuilder& block, Parts parts, std::size_t depth, double cycles_to_beat);

/// With the longest period that does.
bool add_shuffle(BlockBuilder& block, Part& part, double cycles_to_beat);

}  // namespace restride::cpu

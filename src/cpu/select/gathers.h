#pragma once

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// Adds a move for each gathered part. That writes either the destination, or scratch memory from
/// which other kernels will convert or rearrange the cells.
///
/// Returns the parts that are still to be written, in their order. None of them is gathered.
Parts add_gathers(BlockBuilder& block, Parts parts);

}  // namespace restride::cpu

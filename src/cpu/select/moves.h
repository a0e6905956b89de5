#pragma once

#include "cpu/select/block_builder.h"

// The entry to this folder, which chooses the kernels of a block:
//
//   gathers.cpp  goes first, and leaves only parts that read plain memory
//   moves.cpp    decides where cells are converted, and what is built once and then repeated
//   copies.cpp   adds what is left, which are copies, by the method that choose.cpp names
//   choose.cpp   compares the candidates that the files of the kernel families propose

namespace restride::cpu {

/// Appends the moves that write some parts to the schedule, and returns their entries. The parts
/// are tidy, sorted by destination and share no loops. They are used up.
///
/// The weight of the parts must be that of a block, or less, so that the moves' scratch memory fits
/// in a task's. Schedule::scratch_bytes grows to hold it.
Entries add_moves(Schedule& schedule, Parts parts, const BlockOptions& options);

/// The same for a block that is being built.
void add_parts(BlockBuilder& block, Parts parts);

}  // namespace restride::cpu

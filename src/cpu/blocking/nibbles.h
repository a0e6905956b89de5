#pragma once

#include <cstdint>
#include <vector>

#include "cpu/select/part.h"

// Packed fp4 has two cells in a byte, which the kernels cannot tell apart. But if a piece writes
// both halves of some bytes, and each half always comes from the same half of a source byte, then
// it is two ordinary copies of bytes and a kernel that joins their halves.

namespace restride::cpu {

/// Returns such parts for the rows of a target of packed fp4 that are reversed, transposed or skip
/// cells. All its other cells go in Schedule::nibbles. Its first piece has the number
/// `first_piece`.
std::vector<Part> pair_nibbles(Schedule& schedule, const plan::Target& target,
                               std::uint32_t first_piece);

}  // namespace restride::cpu

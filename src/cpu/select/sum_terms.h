#pragma once

#include "cpu/sum_schedule.h"

namespace restride::cpu {

/// Chooses the kernel, and the order of the loops, for a piece or an addend of a target that sums.
/// `repeats` are an addend's.
SumTerm make_sum_term(const plan::Target& target, const plan::Piece& piece,
                      const map::Loops& repeats, SumMode mode);

}  // namespace restride::cpu

#pragma once

#include "cpu/addresses.h"

namespace restride::cpu {

/// Writes share `index` of `count` of a target of packed fp4 whose pieces meet inside bytes. The
/// shares are ranges of whole bytes, so that no two threads write the same one.
void run_nibbles(const plan::Target& target, const Addresses& addresses, int index, int count);

}  // namespace restride::cpu

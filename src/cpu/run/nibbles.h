#pragma once

#include "cpu/run/addresses.h"

namespace restride::cpu {

/// Writes a target of packed fp4 whose pieces meet inside bytes.
void run_nibbles(const plan::Target& target, const Addresses& addresses);

}  // namespace restride::cpu

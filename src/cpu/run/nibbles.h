#pragma once

#include "cpu/run/addresses.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// Writes pieces of packed fp4, which may meet inside bytes.
void run_nibbles(const NibblePieces& nibbles, const Addresses& addresses);

}  // namespace restride::cpu

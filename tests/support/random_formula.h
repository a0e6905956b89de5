#pragma once

#include <cstdint>

#include "support/case.h"

namespace restride::test {

/// A random graph of arithmetic, casts and moves, on inputs and outputs of random layouts.
Case random_formula(std::uint64_t seed);

}  // namespace restride::test

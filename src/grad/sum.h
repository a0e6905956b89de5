#pragma once

#include <cstdint>
#include <vector>

#include "map/map.h"

namespace restride::grad {

using namespace map;

/// What a sum is stored as.
enum class Rounding {
  kToDType,
  kNone,  ///< If any cell is summed, the temporary keeps the type that it is summed in.
};

/// A flat temporary of `cells` cells, each the sum of the terms that land on it, or zero. The terms
/// may overlap each other and themselves, and have no repeats yet; their cell_ops need not end in
/// `dtype`. If no two land on one cell, the temporary is a plain copy with zeros in the gaps.
SourcePtr sum_of(std::vector<Addend> terms, DType dtype, std::int64_t cells, Rounding rounding);

/// A piece that fills the destinations of `walk` with a constant.
Piece filled(const Walk& walk, SourcePtr constant);

SourcePtr zero_source(DType dtype);

}  // namespace restride::grad

#pragma once

#include <vector>

#include "map/link.h"

namespace restride::map {

/// A map, and the input that holds the gradient of its cells.
struct Seed {
  const Map* map;
  SourcePtr gradient;
};

/// The gradient of each variable, as a flat stage. It comes from swapping the two sides of each
/// piece, in the seeds' maps and then in the stages that they read.
std::vector<SourcePtr> adjoint(Span<Seed> seeds, Span<Variable> variables);

}  // namespace restride::map

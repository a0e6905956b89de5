#pragma once

#include <vector>

#include "grad/link.h"

namespace restride::grad {

using namespace map;

/// A map, and the input that holds the gradient of its cells.
struct Seed {
  const Map* map;
  SourcePtr gradient;
};

/// The gradient of each variable, as a flat temporary. It comes from swapping the two sides of each
/// piece, in the seeds' maps and then in the temporaries that they read.
std::vector<SourcePtr> adjoint(Span<Seed> seeds, Span<Variable> variables);

}  // namespace restride::grad

#pragma once

#include <vector>

#include "graph/node.h"

namespace restride::graph {

/// The map of each value. It takes time in proportion to the nodes and to the pieces of the maps.
std::vector<map::Map> resolve(Span<Value> values);

}  // namespace restride::graph

#pragma once

#include <vector>

#include "graph/order.h"

namespace restride::graph {

/// The map of each of the order's results. It takes time in proportion to the nodes and to the
/// pieces of the maps.
std::vector<map::Map> resolve(const Order& order);

}  // namespace restride::graph

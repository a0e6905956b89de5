#pragma once

#include <vector>

#include "ascend/chip.h"
#include "ascend/route.h"

namespace restride::ascend {

/// Cuts the routes into one share for each core that is worth starting, such that all move about
/// the same number of bytes.
std::vector<std::vector<Part>> deal(const Chip& chip, const std::vector<Route>& routes);

}  // namespace restride::ascend

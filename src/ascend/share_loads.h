#pragma once

#include <vector>

#include "ascend/route.h"

namespace restride::ascend {

/// Where a route reads rows that a larger one reads too, as the halo planes of a wrap or reflect
/// pad do, makes those rows a route that is loaded once and stored twice.
void share_loads(std::vector<Route>& routes);

}  // namespace restride::ascend

#pragma once

#include <cstddef>

#include "map/map.h"

namespace restride::map {

/// The cells of one axis of `table` at `indices`, whose shape takes the place of that axis. Both
/// maps have cells.
Map gathered(const Map& table, const Map& indices, std::size_t axis);

}  // namespace restride::map

#pragma once

#include <string_view>
#include <vector>

#include "map/map.h"
#include "plan/program.h"

namespace restride::plan {

/// The program that writes each of `results` in the layout of the same index, which is checked
/// already. Refuses, in the name of `op`, a result that reads a source not among `inputs`.
Program lower(std::string_view op, Span<const map::Source*> inputs, std::vector<map::Map> results,
              std::vector<Layout> layouts);

}  // namespace restride::plan

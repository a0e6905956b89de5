#pragma once

#include <cstddef>
#include <vector>

#include "cpu/select/part.h"

// A *cluster* is parts whose cells interleave in the destination, as the borders of a pad do with
// its middle. They write the same cache lines, so they should be written together.

namespace restride::cpu {

/// Removes the first cluster from `parts`, and returns it. The parts are sorted by destination and
/// share `depth` loops.
Parts take_cluster(Parts& parts, std::size_t depth);

/// Cuts a cluster into sets of parts that share `depth + 1` loops. Each set is sorted by
/// destination. For example, if one part covers rows 0 to 9 and another rows 5 to 9, one set has
/// rows 0 to 4 of the first, and another has rows 5 to 9 of both.
std::vector<std::vector<Part>> share_next_loop(Parts cluster, std::size_t depth);

}  // namespace restride::cpu

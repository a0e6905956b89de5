#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "cpu/select/part.h"

namespace restride::cpu {

/// One kernel call that writes all of the parts, if there is one that takes less than
/// `cycles_to_beat`. The other arguments are those of a Period.
std::optional<Shuffle> plan_shuffle(Parts parts, std::size_t depth,
                                    std::span<const unsigned char> constants,
                                    double cycles_to_beat);

}  // namespace restride::cpu

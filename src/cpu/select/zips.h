#pragma once

#include <bit>
#include <optional>

#include "cpu/select/period.h"

namespace restride::cpu {

/// A zip writes periods of a lane or less that take one cell from each of some dense columns, as
/// when planes of red, green, blue and alpha become pixels.
struct ZipOutline {
  /// The number of columns, raised to a power of two.
  int side;
  double cycles;
};

/// The period must have bytes.
std::optional<ZipOutline> propose_zip(const Period& period);
Shuffle build_zip(const Period& period, const ZipOutline& outline);

/// How many instructions transpose a square of this side, and do one lookup in each of its rows.
inline int square_instructions(int side) {
  return side * static_cast<int>(std::bit_width(static_cast<unsigned>(side)));
}

}  // namespace restride::cpu

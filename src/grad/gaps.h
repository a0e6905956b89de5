#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "map/map.h"

namespace restride::grad {

using namespace map;

/// The cells of a flat tensor that no walk has claimed yet.
class Gaps {
 public:
  explicit Gaps(std::int64_t cells);

  /// Claims the destinations of a tidy walk whose loops nest. Claims nothing and returns false if
  /// one of them is claimed already, or if what is left would take too many pieces.
  bool claim(const Walk& walk);

  /// Tidy, with loops that nest, with no source, and with source offsets of 0.
  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  std::vector<Piece> pieces_;
  std::int64_t cells_;
};

}  // namespace restride::grad

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "map/map.h"

namespace restride::grad {

using namespace map;

/// Whether values of this type have gradients.
bool is_differentiable(DType dtype);

/// What a derivative is taken with respect to: a dense input or a temporary, as a flat run of
/// cells.
struct Variable {
  friend auto operator<=>(const Variable&, const Variable&) = default;

  DType dtype() const { return magnitude ? real_kind(source->dtype.kind()) : source->dtype; }
  std::int64_t cells() const;

  SourcePtr source;
  /// The source is complex, and the variable is its abs. That keeps every derivative here linear.
  bool magnitude = false;
};

/// How the cells of a piece change with the variable that they are read from.
struct Link {
  Variable variable;
  /// The piece's walk and run-time shifts, with source offsets that count cells.
  Walk walk;
  std::vector<Shift> shifts;
  /// The types on the way, from the variable's to the piece's. No two neighbours are equal.
  std::vector<DType::Kind> types;
  bool negated = false;
  /// If the piece takes a real abs: a dense source whose signs multiply the variable's cells.
  SourcePtr signs;
};

class LinkFinder {
 public:
  /// Nothing if the piece is constant or passes through a type with no gradient. With `magnitude`,
  /// the link is that of the piece's abs.
  std::optional<Link> operator()(const Piece& piece, bool magnitude);

 private:
  SourcePtr signs_of(const Variable& variable, const std::vector<DType::Kind>& types);

  std::map<std::pair<SourcePtr, std::vector<DType::Kind>>, SourcePtr> signs_;
};

/// One walk over all of a dense source, whose cells are `cell_size` apart.
Walk flat_walk(std::int64_t cells, std::int64_t cell_size);

}  // namespace restride::grad

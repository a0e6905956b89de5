#pragma once

#include <functional>
#include <map>
#include <optional>

#include "grad/link.h"

namespace restride::grad {

using namespace map;

/// Finds the linear part of maps: how they change with their inputs. Constants become zero.
class Tangents {
 public:
  /// Asked once for each variable of an input: the dense source that holds its tangent, or null.
  using OfInput = std::function<SourcePtr(const Variable&)>;

  explicit Tangents(OfInput of_input) : of_input_(std::move(of_input)) {}

  /// Nothing if the map changes with no input that has a tangent.
  std::optional<Map> of_map(const Map& map, bool magnitude = false);

 private:
  std::optional<Piece> of_piece(const Piece& piece, bool magnitude);
  SourcePtr of_variable(const Variable& variable);
  SourcePtr times_signs(const SourcePtr& tangent, const Link& link);

  OfInput of_input_;
  bool is_in_long_line_ = false;
  LinkFinder find_link_;
  std::map<Variable, SourcePtr> of_variables_;
  std::map<std::pair<SourcePtr, SourcePtr>, SourcePtr> products_;
};

}  // namespace restride::grad

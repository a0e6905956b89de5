#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "map/boxes.h"
#include "map/map.h"

// How formulas are put together. The type itself is in map.h, since it is a kind of source.

namespace restride::map {

/// The formula that only reads a map.
Formula reading(Map map);

/// Adds the lines of `other`, which has as many cells, but for those that `formula` has already.
/// Returns the line that holds the value of `other`.
std::uint16_t append(Formula& formula, const Formula& other);

/// Adds a line unless an equal one is there, and returns its number.
std::uint16_t append(Formula& formula, const Instruction& instruction);

/// Splits the axes of `shape` as the operands need, and gives the boxes of each in that shape.
std::optional<std::vector<Boxes>> boxes_of_operands(const Formula& formula, Dims& shape);

/// The formula's cells, as a map with one piece.
Map computed(Formula formula);

}  // namespace restride::map

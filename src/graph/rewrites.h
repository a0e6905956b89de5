#pragma once

#include "graph/node.h"

// What each action does to the maps of its operands.

namespace restride::graph {

/// A map with the shape that the move makes, and no pieces yet.
map::Map moved_outline(const map::Map& operand, const Move& move);

map::Map moved(map::Map operand, const Move& move);

/// The move must have no borders.
map::Formula moved(map::Formula formula, const Move& move);

/// moved(), for an operand that has been made ready for the move's axis. Many slices of one operand
/// can share that work.
map::Map rearranged(const map::Map& operand, const map::AxisPlacer& placer,
                    const Rearrange& rearrange);

/// `result` has its dtype and shape, and no pieces yet.
map::Map joined(Span<const map::Map*> operands, std::size_t axis, map::Map result);

map::Map with_cell_op(map::Map operand, CellOp cell_op);

map::Map dynamically_sliced(map::Map operand, const map::Map& starts, const Dims& shape);

}  // namespace restride::graph

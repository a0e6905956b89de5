#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "map/place.h"
#include "restride/value.h"

// What a Value holds: one node of a graph, which says how a tensor follows from its operands. An
// operator checks its arguments and adds a few nodes. Nothing else happens until a plan is made,
// and the planner then sees the whole graph at once.

namespace restride::graph {

/// One of a plan's inputs.
struct Input {
  map::SourcePtr source;
};

/// Every cell is this constant. It is null if there are no cells.
struct Fill {
  map::SourcePtr constant;
};

/// A tensor whose map is known already, as a gradient's is.
struct Mapped {
  map::Map map;
};

/// Builds one axis anew from segments of the operand's, and from constants. Slice, flip, roll,
/// tile and pad are all this.
struct Rearrange {
  struct Border {
    friend bool operator==(const Border&, const Border&) = default;

    Interval cells;
    map::SourcePtr constant;
  };

  friend bool operator==(const Rearrange&, const Rearrange&) = default;

  std::size_t axis;
  std::int64_t extent;
  std::vector<map::Segment> segments;
  std::vector<Border> borders = {};
  /// Raises the operand's budget of pieces.
  std::size_t least_budget = 0;
};

/// Keeps every `step`-th cell of an axis, from its first.
struct Thin {
  friend bool operator==(const Thin&, const Thin&) = default;

  std::size_t axis;
  std::int64_t step;
};

/// Axis i of the result is axis `order[i]` of the operand.
struct Permute {
  friend bool operator==(const Permute&, const Permute&) = default;

  Dims order;
};

/// The same cells in C order, in another shape.
struct Reshape {
  friend bool operator==(const Reshape&, const Reshape&) = default;

  Dims shape;
};

/// Replaces an axis by the starts of windows that are `step` apart, and adds a last axis that runs
/// along each window.
struct Unfold {
  friend bool operator==(const Unfold&, const Unfold&) = default;

  std::size_t axis;
  std::int64_t size;
  std::int64_t step;
};

/// An action that picks and places the cells of one operand, and changes none.
using Move = std::variant<Rearrange, Thin, Permute, Reshape, Unfold>;

/// Lays the operands one after another along an axis. One of lower rank takes one cell of it.
struct Join {
  std::size_t axis;
};

/// The box of the node's shape in the first operand, at the starts that the second holds.
struct DynamicSlice {};

/// Writes the operand to the workspace in C order, and reads those bytes in the node's dtype.
struct Reinterpret {};

/// The operands of a Computation have the node's shape.
using Action =
    std::variant<Input, Fill, Mapped, Move, Join, CellOp, DynamicSlice, Reinterpret, Computation>;

}  // namespace restride::graph

namespace restride {

struct detail::ValueNode {
  ValueNode(DType dtype, Dims shape, graph::Action action, std::vector<Value> operands)
      : dtype(dtype),
        shape(std::move(shape)),
        action(std::move(action)),
        operands(std::move(operands)) {}
  ValueNode(const ValueNode&) = delete;
  ValueNode& operator=(const ValueNode&) = delete;
  ~ValueNode();

  static const ValueNode& of(const Value& value) { return *value.node_; }

  static Value make(DType dtype, Dims shape, graph::Action action,
                    std::vector<Value> operands = {}) {
    return Value(std::make_shared<const ValueNode>(dtype, std::move(shape), std::move(action),
                                                   std::move(operands)));
  }

  DType dtype;
  Dims shape;
  graph::Action action;
  std::vector<Value> operands;
};

namespace graph {

using Node = detail::ValueNode;

/// Null unless the value is a placeholder.
const map::SourcePtr& input_of(const Value& value);

/// A placeholder of a layout that is checked already.
Value input(const Layout& layout);

Value mapped(map::Map map);

/// The shape that a move makes of another.
Dims moved_shape(Dims shape, const Move& move);

Value moved(const Value& operand, Move move);

}  // namespace graph
}  // namespace restride

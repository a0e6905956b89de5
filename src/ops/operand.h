#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "map/map.h"
#include "restride/value.h"

namespace restride {

/// What a Value holds.
struct detail::ValueNode {
  static const ValueNode& of(const Value& value) { return *value.node_; }
  static Value make(map::Map map) {
    return Value(std::make_shared<const ValueNode>(ValueNode{std::move(map), nullptr}));
  }

  map::Map map;
  /// Set for a placeholder.
  map::SourcePtr input;
};

namespace ops {

inline const map::Map& map_of(const Value& value) { return detail::ValueNode::of(value).map; }
inline Value to_value(map::Map map) { return detail::ValueNode::make(std::move(map)); }

/// `axis` counted from the front.
std::size_t check_axis(std::string_view op, std::int64_t axis, std::size_t rank);

/// check_axis() for each, and no axis may come twice.
Dims check_distinct_axes(std::string_view op, Span<std::int64_t> axes, std::size_t rank);

/// The same cells in another shape, which is checked already.
map::Map reshaped(map::Map operand, Dims shape);

/// astype(), with errors in the name of `op`.
map::Map cast(std::string_view op, map::Map operand, DType dtype);

}  // namespace ops
}  // namespace restride

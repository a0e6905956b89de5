#pragma once

#include <cstdint>
#include <vector>

#include "graph/order.h"

// Decides where one formula ends and the next begins.
//
// A formula that feeds another is normally copied into it. A move between the two *sinks* into the
// operands: `roll(a * b)` becomes `roll(a) * roll(b)`. A stencil over `a * b` then computes each
// product five times, which is still cheaper than writing the products to memory. A stencil over a
// long formula is not, so that formula ends there, and the stencil reads it from the workspace.

namespace restride::graph {

/// What a node does with the formula of its operand, or with its own.
enum class Inlining : std::uint8_t {
  kNone,     ///< The node has a map, in which any formula is a source.
  kInlined,  ///< It has a formula, which its users copy.
  kLast,     ///< It has a formula, which ends with it.
};

/// One for each node, or none at all if the graph has no arithmetic.
std::vector<Inlining> plan_inlining(const Order& order);

}  // namespace restride::graph

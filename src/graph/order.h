#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/node.h"

namespace restride::graph {

/// The nodes that some values derive from, each once, and each after its operands.
class Order {
 public:
  /// A node's place in the order.
  using Id = std::uint32_t;

  explicit Order(Span<Value> values);

  Id size() const { return static_cast<Id>(entries_.size()); }
  const Node& node(Id id) const { return *entries_[id].node; }

  /// Those of a node with no cells are left out, since nothing depends on them.
  Span<Id> operands(Id id) const {
    return {operands_.data() + entries_[id].first_operand, entries_[id].operand_count};
  }

  /// One for each of the values.
  Span<Id> results() const { return results_; }

 private:
  struct Entry {
    const Node* node;
    std::uint32_t first_operand;
    std::uint32_t operand_count;
  };

  detail::SmallVector<Entry, 16> entries_;
  detail::SmallVector<Id, 32> operands_;
  detail::SmallVector<Id, 8> results_;
};

inline bool has_cells(const Node& node) {
  return node.dtype.size() > 0 &&
         std::find(node.shape.begin(), node.shape.end(), 0) == node.shape.end();
}

}  // namespace restride::graph

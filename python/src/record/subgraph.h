#pragma once

#include <cstddef>
#include <cstdint>

#include "record/node.h"

namespace restride::python {

/// The pending work that some nodes wait for, listed with each node after its operands.
///
/// A node is *tracked* here if autograd follows the whole way from it to one of those nodes. One
/// that is reached both ways is listed twice, since only one of the two passes a gradient on.
class Subgraph {
 public:
  struct Entry {
    Node* node;
    /// Null for a *leaf*: a node whose cells are in memory.
    Operation* operation;
    bool is_tracked;
    std::uint32_t first_operand;
  };

  static constexpr std::uint32_t kUnread = UINT32_MAX;

  explicit Subgraph(Span<Node*> nodes);

  Span<Entry> entries() const { return entries_; }
  /// Places in entries(), or kUnread.
  Span<std::uint32_t> operands(const Entry& entry) const {
    return {operands_.data() + entry.first_operand,
            entry.operation != nullptr ? entry.node->operands.size() : 0};
  }
  /// The places of the nodes themselves.
  Span<std::uint32_t> results() const { return results_; }
  bool has_tracked() const { return has_tracked_; }

 private:
  detail::SmallVector<Entry, 32> entries_;
  detail::SmallVector<std::uint32_t, 64> operands_;
  detail::SmallVector<std::uint32_t, 16> results_;
  bool has_tracked_ = false;
};

}  // namespace restride::python

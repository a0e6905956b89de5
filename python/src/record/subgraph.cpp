#include "record/subgraph.h"

namespace restride::python {
namespace {

/// A tracked view has a history of its own only once PyTorch has made it.
bool is_leaf(const Node& node, bool is_tracked) {
  return is_tracked ? node.array.is_valid() : !node.root->is_pending();
}

}  // namespace

Subgraph::Subgraph(Span<Node*> nodes) {
  const std::int64_t search = new_id();
  // A chain may be of any length, so the search keeps its own stack.
  struct Visit {
    Node* node;
    bool is_tracked;
    std::uint32_t next_operand;
  };
  detail::SmallVector<Visit, 16> path;
  // The places of the finished nodes whose user is still on the path. Those of `nodes` end up here.
  auto& finished = results_;
  const auto finish = [&](Node& node, Operation* operation, bool is_tracked, std::size_t operands) {
    node.visited_by[is_tracked] = search;
    node.note[is_tracked] = static_cast<std::uint32_t>(entries_.size());
    entries_.push_back(
        {&node, operation, is_tracked, static_cast<std::uint32_t>(operands_.size())});
    for (auto* place = finished.end() - operands; place != finished.end(); ++place) {
      operands_.push_back(*place);
    }
    finished.resize(finished.size() - operands);
    finished.push_back(node.note[is_tracked]);
  };
  const auto visit = [&](Node* node, bool user_is_tracked) {
    if (node == nullptr) return finished.push_back(kUnread);
    const bool is_tracked = user_is_tracked && node->is_tracked();
    has_tracked_ |= is_tracked;
    if (node->visited_by[is_tracked] == search) return finished.push_back(node->note[is_tracked]);
    if (is_leaf(*node, is_tracked)) return finish(*node, nullptr, is_tracked, 0);
    path.push_back({node, is_tracked, 0});
  };

  for (Node* wanted : nodes) {
    for (visit(wanted, true); !path.empty();) {
      const auto [node, is_tracked, next] = path.back();
      if (next < node->operands.size()) {
        ++path.back().next_operand;
        visit(node->operands[next], is_tracked);
      } else {
        path.pop_back();
        finish(*node, &node->find_operation(), is_tracked, next);
      }
    }
  }
}

}  // namespace restride::python

#include "graph/order.h"

#include <memory_resource>
#include <unordered_map>

namespace restride::graph {

Order::Order(Span<Value> values) {
  char buffer[1024];
  std::pmr::monotonic_buffer_resource memory(buffer, sizeof buffer);
  std::pmr::unordered_map<const Node*, Id> ids(&memory);

  // A chain may be of any length, so the search keeps its own stack.
  struct Visit {
    const Node* node;
    std::uint32_t operands_left;
  };
  detail::SmallVector<Visit, 16> path;
  const auto operand_count = [](const Node& node) {
    return has_cells(node) ? static_cast<std::uint32_t>(node.operands.size()) : 0;
  };
  // The ids of the visited nodes whose user is still on the path. Those of the values end up here.
  detail::SmallVector<Id, 8>& finished = results_;
  const auto visit = [&](const Value& value) {
    const Node& node = Node::of(value);
    if (const auto known = ids.find(&node); known != ids.end()) {
      finished.push_back(known->second);
    } else {
      path.push_back({&node, operand_count(node)});
    }
  };

  for (const Value& value : values) {
    for (visit(value); !path.empty();) {
      const Node& node = *path.back().node;
      if (path.back().operands_left > 0) {
        visit(node.operands[node.operands.size() - path.back().operands_left--]);
        continue;
      }
      path.pop_back();
      const std::uint32_t count = operand_count(node);
      ids.emplace(&node, size());
      entries_.push_back({&node, static_cast<std::uint32_t>(operands_.size()), count});
      for (const Id* id = finished.end() - count; id != finished.end(); ++id)
        operands_.push_back(*id);
      finished.resize(finished.size() - count);
      finished.push_back(size() - 1);
    }
  }
}

}  // namespace restride::graph

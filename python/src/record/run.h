#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "record/recording.h"
#include "record/subgraph.h"
#include "trace/memory_order.h"

namespace restride::python {

/// One run of a plan that computes some nodes. The plan is found by the subgraph's operations and
/// by the types of its leaves, or else made. All the nodes are of one library and one device.
class Run {
 public:
  /// `purpose` says for people why the nodes are needed now.
  Run(Recording& recording, const Subgraph& subgraph, std::string_view purpose);

  /// Makes these the first inputs of the plan, in their order, as a user who reads it expects.
  void list_first(Span<Node*> arguments) { listed_first_ = arguments; }

  /// Into new arrays with these layouts. They and their addresses are then the call's outputs.
  void into_new_arrays(Span<ArrayType*> types);

  /// Into the cells of a node whose root is in memory.
  void into(const Node& target);

  /// Into the `out` of a fused function. `is_single`: the function returned one array.
  void into_out(nb::handle out, bool is_single);

  /// For a recording that only plans, the into...() methods run nothing, and leave their program
  /// here.
  std::shared_ptr<Program> program;
  Call call;

 private:
  /// An array that the plan reads: a leaf, or the root of several.
  struct Input {
    const Node* node;
    bool is_tracked;
  };

  /// The programs for one key.
  struct Programs;

  template <class Finish>
  void run(Finish finish);
  void choose_inputs(bool shares_roots);
  Chain build_chain(bool on_dense_inputs) const;
  std::vector<Program::AutogradNode> autograd_nodes() const;

  Recording& recording_;
  const Subgraph& subgraph_;
  std::string_view purpose_;
  detail::SmallVector<Input, 16> inputs_;
  /// For each leaf in turn: its input and its offset in that.
  detail::SmallVector<std::int64_t, 32> leaf_places_;
  Span<Node*> listed_first_;
};

}  // namespace restride::python

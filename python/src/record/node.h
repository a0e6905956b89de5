#pragma once

#include <cstdint>
#include <memory>

#include "record/numbers.h"
#include "record/operation.h"

namespace restride::python {

class Recording;
struct Storage;

/// The value that an array has at one point of a function's run. There are three kinds:
///
///   in memory   a real array holds it
///   pending     an operation would make it from other nodes, but has not run
///   a view      it is some of the cells of another node, its *root*, which is no view
///
/// Evaluating a pending node turns it into one in memory, for all that refer to it.
struct Node : Counted {
  /// How a view of a tensor came to be cut off from that tensor's history.
  enum class Cut : std::uint8_t { kNone, kNoGrad, kDetach, kViewOfDetached };

  /// What one call of `detach` returned. A write to it or to any of its views may give them all a
  /// new history, so they must become views of one real tensor.
  struct Detached {
    Ref<ArrayType> type;
    std::int64_t offset;
    /// Made when it is first needed.
    nb::object array = {};
  };

  explicit Node(Ref<ArrayType> type) : type(std::move(type)) {}
  ~Node();

  bool is_view() const { return root != this; }
  bool is_pending() const { return !is_view() && !array.is_valid(); }
  /// Whether autograd follows the way to this value.
  bool is_tracked() const { return type->traits.requires_grad; }

  /// The addresses of its cells. Its root is in memory.
  Interval addresses() const {
    return type->footprint.shifted(reinterpret_cast<std::intptr_t>(root->data) + offset);
  }

  void add_operand(Node* operand);
  void drop_operands();

  /// For a view by an index, the operation is looked up only if a plan needs it.
  Operation& find_operation();

  Ref<ArrayType> type;

  /// The real array. A view has one once it has been handed to the library.
  nb::object array;
  /// The first cell, unless the node is a view or pending.
  char* data = nullptr;

  /// Its operands keep the root alive.
  Node* root = this;
  /// In bytes, from the root's first cell.
  std::int64_t offset = 0;

  std::shared_ptr<Operation> operation;
  /// Which of the operation's results this is.
  std::uint32_t result = 0;
  /// One for each of the operation's operands, each with a reference. Null for those that it does
  /// not read. An untracked view of memory has just its root here, and no operation.
  detail::SmallVector<Node*, 3> operands;
  /// For each of the recipe's number_uses.
  detail::SmallVector<NumberCell, 1> numbers;
  /// The index of a view that was made by one. For one of several tracked views that were made
  /// together, a list that holds them all once PyTorch has made them.
  nb::object detail;

  /// The longest line of pending operations that it waits for.
  std::uint32_t depth = 0;
  /// How many lazy arrays have this value.
  std::uint32_t holders = 0;
  /// The storage whose content this is now, if any.
  Storage* storage = nullptr;
  /// Set if the memory is kept alive by the recording and not by the function's caller.
  Recording* owner = nullptr;
  bool is_orphan = false;

  /// A pass has computed it on the way to other values, and has not kept it.
  bool was_computed = false;
  bool may_be_written = false;
  bool is_read_only = false;
  bool is_inference = false;
  /// Unfused, the call would have made a NumPy array here that is no view of another.
  bool owns_data = false;
  Cut cut = Cut::kNone;
  /// Set if it is cut off by `detach`.
  std::shared_ptr<Detached> detached;

  /// For searches of the graph: the id of the search that last came here, and a number that it
  /// left. A search of tensors uses the first of each for the untracked value, and the second for
  /// the tracked one.
  std::int64_t visited_by[2] = {};
  std::uint32_t note[2] = {};
};

/// The node of a real array. Null if restride cannot read the object.
Ref<Node> node_in_memory(nb::handle array);

/// A view of `parent`, with no operation yet. `offset` counts from the parent's first cell.
Ref<Node> view_node(Node& parent, Ref<ArrayType> type, std::int64_t offset);

}  // namespace restride::python

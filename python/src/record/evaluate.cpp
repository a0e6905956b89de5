#include "record/evaluate.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"
#include "record/lazy_objects.h"
#include "record/run.h"

namespace restride::python {
namespace {

/// A search of more nodes or storages than this costs more than it can save, and many such searches
/// would take quadratic time. Everything is then evaluated or exposed at once.
constexpr std::size_t kLongestSearch = 512;

/// Writing a value to memory and reading it back takes as long as this many additions.
constexpr std::uint32_t kCostOfKeeping = 12;

/// Below this size, PyTorch's own operators and their gradients are as quick as a plan's.
constexpr std::int64_t kMinPlannedTrackedBytes = 64 << 10;

/// Nodes that stay alive while other code runs.
class HeldNodes {
 public:
  HeldNodes() = default;
  HeldNodes(const HeldNodes&) = delete;
  HeldNodes& operator=(const HeldNodes&) = delete;
  ~HeldNodes() {
    for (Node* node : nodes_) {
      if (--node->references == 0) delete node;
    }
  }

  void push_back(Node* node) {
    nodes_.push_back(node);
    ++node->references;
  }

  operator Span<Node*>() const { return nodes_; }
  Node* const* begin() const { return nodes_.begin(); }
  Node* const* end() const { return nodes_.end(); }

 private:
  detail::SmallVector<Node*, 8> nodes_;
};

/// Puts autograd's modes as they were when a tensor was recorded, if that makes a difference.
class ModesOf {
 public:
  explicit ModesOf(const Node& node) {
    if (!node.type->is_tensor()) return;
    transform_pause_.emplace();
    if (node.is_tracked() || node.is_inference != is_inference_mode()) {
      modes_.emplace(node.is_tracked(), node.is_inference);
    }
  }

 private:
  std::optional<TransformPause> transform_pause_;
  std::optional<AutogradModes> modes_;
};

/// What it takes to compute the node from its operands, in additions. Moves take nothing.
/// Arithmetic that has been done once already counts as much as keeping does: in a loop, each pass
/// would otherwise start again from the first step.
std::uint32_t own_cost(const Subgraph::Entry& entry) {
  const Spelling* spelling = entry.operation != nullptr ? entry.operation->spelling : nullptr;
  if (spelling == nullptr || !spelling->computes) return 0;
  return entry.node->was_computed || entry.operation->recipe->calls_loop ? kCostOfKeeping : 1;
}

/// Adds those values on the way to the subgraph's results that the function still holds, and that
/// would cost more to compute again than to keep.
void find_values_to_keep(const Subgraph& subgraph, const Storage* spared, HeldNodes& kept) {
  detail::SmallVector<std::uint32_t, 32> costs;
  const Span<std::uint32_t> results = subgraph.results();
  if (results.size() * subgraph.entries().size() > kLongestSearch * kLongestSearch) return;
  for (const Subgraph::Entry& entry : subgraph.entries()) {
    std::uint32_t cost = own_cost(entry);
    for (const std::uint32_t operand : subgraph.operands(entry)) {
      if (operand != Subgraph::kUnread) cost = std::min(cost + costs[operand], kCostOfKeeping);
    }
    const Node& node = *entry.node;
    if (cost == kCostOfKeeping && node.storage != nullptr && node.storage != spared &&
        node.is_pending() && !node.is_tracked() &&
        node.is_inference == subgraph.entries()[results[0]].node->is_inference) {
      if (std::find(results.begin(), results.end(), costs.size()) == results.end())
        kept.push_back(entry.node);
      cost = 0;
    }
    costs.push_back(cost);
  }
}

void run_plan(Recording& recording, const Subgraph& subgraph, Span<Node*> nodes,
              std::string_view purpose) {
  detail::SmallVector<ArrayType*, 8> types;
  for (const Node* node : nodes) types.push_back(node->type.get());
  const ModesOf modes(*nodes[0]);
  Run run(recording, subgraph, purpose);
  run.into_new_arrays(types);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    recording.set_array(*nodes[i], run.call.outputs[i], run.call.output_data[i]);
  }
}

/// The nodes are pending, untracked and distinct, and are all alike().
void run_plan_and_keep(Recording& recording, Span<Node*> nodes, std::string_view purpose) {
  const Subgraph subgraph(nodes);
  HeldNodes all;
  find_values_to_keep(subgraph, nullptr, all);
  if (all.begin() == all.end()) return run_plan(recording, subgraph, nodes, purpose);
  for (Node* node : nodes) all.push_back(node);
  run_plan(recording, Subgraph(all), all, purpose);
}

bool are_alike(const Node& a, const Node& b) {
  return a.type->traits.library == b.type->traits.library &&
         a.type->traits.device == b.type->traits.device && a.is_inference == b.is_inference;
}

/// Has PyTorch do a tracked node's operation. Its operands are real already.
void replay(Recording& recording, Node& node, std::string_view purpose) {
  const ModesOf modes(node);
  const Operation& operation = node.find_operation();
  nb::object result;
  if (operation.spelling == nullptr) {
    result = checked(PyObject_GetItem(node.operands[0]->array.ptr(), node.detail.ptr()));
  } else if (node.detail.is_valid() && nb::len(node.detail) > 0) {
    result = node.detail[node.result];
  } else {
    std::size_t next = 0;
    const auto real_operand = [&](nb::handle leaf, std::size_t) -> nb::object {
      if (!leaf.is(Py_NotImplemented)) return nb::borrow(leaf);
      const ArrayType& type = *operation.operand_types[next];
      Node* operand = node.operands[next++];
      return operand != nullptr ? real_array(recording, *operand, purpose)
                                : lazy_tensor_support("outline")(*outline_of(type));
    };
    const OwnedArguments& known = operation.arguments;
    const std::size_t keywords = known.names.is_valid() ? nb::len(known.names) : 0;
    OwnedArguments real;
    replace_leaves({known.items.data(), known.items.size() - keywords, known.names.ptr()}, real,
                   real_operand);
    const auto call = [&] { return real.call(*operation.spelling); };
    // A recipe that autocast matters to has asked about it, and the answer still holds.
    std::optional<AutocastPause> autocast_pause;
    if (operation.recipe->guards.empty()) autocast_pause.emplace(node.type->traits.device);
    result = saved_tensor_hooks().equal(recording.saved_tensor_hooks)
                 ? call()
                 : lazy_tensor_support("under_hooks")(recording.saved_tensor_hooks,
                                                      nb::cpp_function(call));
    if (operation.recipe->pack.is_valid()) {
      if (node.detail.is_valid()) node.detail.attr("extend")(result);
      result = result[node.result];
    }
  }
  recording.ledger.note_hand_over(true);
  if (node.is_view()) {
    node.array = std::move(result);
    return;
  }
  // Views of the node were placed by the strides that it was expected to have.
  result =
      lazy_tensor_support("with_strides")(result, to_tuple(strides_in_cells(node.type->layout)));
  recording.set_array(node, result, tensor_library().data_of(result));
}

/// Makes a tracked node real. Autograd must pass through each tensor on the way that the function
/// still holds, since it may yet ask for the gradient there or add a hook.
void make_tracked_real(Recording& recording, Node& wanted, std::string_view purpose) {
  const Subgraph subgraph({&wanted});
  const Span<Subgraph::Entry> entries = subgraph.entries();
  const auto is_replayed = [](const Subgraph::Entry& entry) {
    const Recipe& recipe = *entry.operation->recipe;
    // A plan would save its own input for the gradient, which the function may yet overwrite.
    return entry.node->is_view() ||
           (!recipe.is_lenient && !recipe.departs && guards_hold(recipe.guards) &&
            (recipe.saves_operand || entry.node->type->bytes < kMinPlannedTrackedBytes));
  };
  std::vector<bool> is_needed(entries.size());
  is_needed.back() = true;
  HeldNodes planned_or_replayed;
  std::vector<bool> replays;
  for (std::size_t i = entries.size(); i-- > 0;) {
    const Subgraph::Entry& entry = entries[i];
    if (!entry.is_tracked || entry.operation == nullptr) continue;
    if (!is_needed[i] && entry.node->holders == 0 && entry.node->storage == nullptr &&
        !entry.operation->recipe->saves_operand) {
      continue;
    }
    planned_or_replayed.push_back(entry.node);
    replays.push_back(is_replayed(entry));
    for (const std::uint32_t operand : subgraph.operands(entry)) {
      if (replays.back() && operand != Subgraph::kUnread) is_needed[operand] = true;
    }
  }
  for (std::size_t i = replays.size(); i-- > 0;) {
    Node* node = planned_or_replayed.begin()[i];
    if (node->array.is_valid()) continue;
    if (replays[i]) {
      replay(recording, *node, purpose);
    } else {
      recording.departs = true;  // A plan's gradient rounds its sums in its own way.
      run_plan(recording, Subgraph({node}), {node}, purpose);
    }
  }
}

/// `offset` is in bytes, from the first cell of `base`.
nb::object tensor_view(const char* maker, nb::handle base, const ArrayType& type,
                       std::int64_t offset) {
  return lazy_tensor_support(maker)(base, to_tuple(type.layout.shape),
                                    to_tuple(strides_in_cells(type.layout)),
                                    offset / type.layout.dtype.size());
}

nb::object untracked_view(const Node& view) {
  const Node& root = *view.root;
  const ArrayType& type = *view.type;
  if (!type.is_tensor()) {
    return numpy_view(root.array, type.dtype, type.layout, root.data + view.offset,
                      !view.is_read_only && numpy_library().is_writable(root.array));
  }
  const TransformPause pause;
  if (!view.detached) {
    const char* maker = view.cut == Node::Cut::kNoGrad ? "view_without_grad" : "view_of";
    return tensor_view(maker, root.array, type, view.offset);
  }
  Node::Detached& base = *view.detached;
  if (!base.array.is_valid())
    base.array = tensor_view("detached_view", root.array, *base.type, base.offset);
  if (view.cut == Node::Cut::kDetach) return base.array;
  return tensor_view("view_of", base.array, type, view.offset - base.offset);
}

void settle(Storage& storage, std::string_view purpose) {
  References lazies;
  for (const Lazy& lazy : storage.lazies) lazies.push_back(lazy.object);
  Recording& recording = *storage.recording;
  for (std::size_t i = 0; i < lazies.size(); ++i) {
    Lazy& lazy = *lazy_of(lazies[i]);
    lazy.real = real_array(recording, *lazy.node, purpose);
    lazy.node->root->may_be_written = true;
    Recording::remove(lazy);
    recording.settled.push_back(lazy);
  }
}

}  // namespace

void evaluate(Recording& recording, Span<Node*> nodes, std::string_view purpose) {
  HeldNodes roots;
  const std::int64_t search = new_id();
  for (const Node* node : nodes) {
    Node& root = *node->root;
    if (root.is_pending() && std::exchange(root.visited_by[0], search) != search)
      roots.push_back(&root);
  }
  for (Node* first : roots) {
    if (!first->is_pending() || first->is_tracked()) continue;
    detail::SmallVector<Node*, 8> together;
    for (Node* root : roots) {
      if (root->is_pending() && !root->is_tracked() && are_alike(*root, *first))
        together.push_back(root);
    }
    run_plan_and_keep(recording, together, purpose);
  }
  for (Node* root : roots) {
    if (root->is_pending()) make_tracked_real(recording, *root, purpose);
  }
}

void evaluate_all(Recording& recording, std::string_view purpose) {
  if (!recording.pending.empty()) evaluate_all_but(recording, {}, purpose);
}

void evaluate_all_but(Recording& recording, Span<Node*> spared, std::string_view purpose) {
  const std::int64_t search = new_id();
  for (const Node* node : spared) node->root->visited_by[0] = search;
  detail::SmallVector<Node*, 8> contents;
  for (const Storage& storage : recording.pending) {
    if (storage.content->visited_by[0] != search) contents.push_back(storage.content.get());
  }
  evaluate(recording, contents, purpose);
}

void evaluate_readers(Recording& recording, Span<Interval> addresses, std::string_view purpose,
                      const Storage* spared) {
  detail::SmallVector<Node*, 16> contents;
  for (const Storage& storage : recording.pending) {
    if (&storage != spared) contents.push_back(storage.content.get());
  }
  if (contents.empty()) return;
  const Subgraph subgraph(contents);
  if (subgraph.entries().size() * addresses.size() > kLongestSearch * 4) {
    return evaluate(recording, contents, purpose);
  }
  detail::SmallVector<bool, 64> reads;
  for (const Subgraph::Entry& entry : subgraph.entries()) {
    const Span<std::uint32_t> operands = subgraph.operands(entry);
    // A tracked view of memory is no leaf, and reads just its own cells.
    reads.push_back(
        !entry.node->root->is_pending()
            ? std::any_of(addresses.begin(), addresses.end(),
                          [&](Interval written) { return written.meets(entry.node->addresses()); })
            : std::any_of(operands.begin(), operands.end(), [&](std::uint32_t operand) {
                return operand != Subgraph::kUnread && reads[operand];
              }));
  }
  detail::SmallVector<Node*, 8> readers;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    if (reads[subgraph.results()[i]]) readers.push_back(contents[i]);
  }
  evaluate(recording, readers, purpose);
}

bool keep_costly_values(Recording& recording, const Subgraph& subgraph, const Storage* spared) {
  HeldNodes kept;
  find_values_to_keep(subgraph, spared, kept);
  if (kept.begin() == kept.end()) return false;
  evaluate(recording, kept, "so that it is not computed twice");
  return true;
}

void bound_memory(Recording& recording) {
  constexpr std::int64_t kFreeBytes = 256 << 10;
  if (recording.orphan_bytes > recording.pending_bytes + kFreeBytes) {
    evaluate_all(recording, "to free memory");
  }
}

nb::object real_array(Recording& recording, Node& node, std::string_view purpose) {
  if (!node.array.is_valid()) {
    if (node.is_tracked()) {
      make_tracked_real(recording, node, purpose);
    } else {
      evaluate(recording, {&node}, purpose);
    }
  }
  if (!node.array.is_valid()) {
    recording.ledger.note_real_view(*node.type);
    node.array = untracked_view(node);
  }
  return node.type->traits.is_scalar ? numpy_scalar(node.type->dtype, node.data) : node.array;
}

nb::object settled_array(Lazy& lazy) {
  if (lazy.may_gain_history && autograd_state() == AutogradState::kUsual) {
    lazy.may_gain_history = false;
    lazy_tensor_support("adopt_history")(as_object(lazy.object), lazy.real);
  }
  return lazy.real;
}

void expose(Storage& storage, std::string_view purpose) {
  Recording& recording = *storage.recording;
  const Ref<Node> content = storage.content;
  evaluate(recording, {content.get()}, purpose);
  // Arguments may overlap each other, and so may what the library returned.
  HeldNodes sharing;
  detail::SmallVector<Interval, 4> addresses;
  std::size_t searched = 0;
  for (const Storage& other : recording.in_memory) {
    if (++searched > kLongestSearch) return settle_all(recording, purpose);
    if (other.content.get() != content.get() &&
        !other.content->addresses().meets(content->addresses())) {
      continue;
    }
    sharing.push_back(other.content.get());
    addresses.push_back(other.content->addresses());
  }
  evaluate_readers(recording, addresses, purpose);
  for (const Node* node : sharing) {
    if (node->storage == nullptr) continue;
    References lazies;
    for (const Lazy& lazy : node->storage->lazies) lazies.push_back(lazy.object);
    settle(*node->storage, purpose);
    for (std::size_t i = 0; i < lazies.size(); ++i) mirror_real_tensor(*lazy_of(lazies[i]));
  }
}

void settle_foreign(Lazy& lazy, std::string_view purpose) {
  Recording& recording = *lazy.storage->recording;
  recording.refuse_if_planning("using an array in another call");
  const Recording::Turn turn(recording);
  recording.is_pure_chain = false;
  if (!lazy.is_settled()) expose(*lazy.storage, purpose);
}

void settle_all(Recording& recording, std::string_view purpose) {
  evaluate_all(recording, purpose);
  while (!recording.in_memory.empty()) settle(recording.in_memory.front(), purpose);
}

}  // namespace restride::python

#include "record/write.h"

#include <optional>
#include <vector>

#include "arrays/tensors.h"
#include "record/evaluate.h"
#include "record/lazy_objects.h"
#include "record/run.h"
#include "record/temporaries.h"

namespace restride::python {
namespace {

/// Each view of a pending storage is made anew after a write to it.
constexpr std::size_t kMaxPendingViews = 32;

/// Replacing a box multiplies the pieces of a map, so it counts as several operations.
constexpr std::uint32_t kDepthOfReplacement = 3;

Node& parent_of(const Node& view) {
  Node* const* parent = view.operands.begin();
  while (*parent == nullptr) ++parent;
  return **parent;
}

bool is_made_by_index(const Node& view) {
  return view.detail.is_valid() && !PyList_CheckExact(view.detail.ptr());
}

/// Whether the view was reached from its root by indices that each select a box.
bool is_box_of_root(const Node& target) {
  for (const Node* view = &target; view->is_view(); view = &parent_of(*view)) {
    Selection selection;
    if (!is_made_by_index(*view)) return false;
    selection.read(view->detail, parent_of(*view).type->layout.shape);
    if (!selection.is_box()) return false;
  }
  return true;
}

/// The root of `target` as it is once the target holds `cells`.
Ref<Node> root_with(Node& target, Ref<Node> cells) {
  for (Node* view = &target; view->is_view(); view = &parent_of(*view)) {
    Node& parent = parent_of(*view);
    Selection selection;
    selection.read(view->detail, parent.type->layout.shape);
    const Ref<Node> whole = new Node(parent.type);
    whole->operation = find_replacement(*parent.type, selection);
    whole->add_operand(&parent);
    whole->add_operand(cells.get());
    whole->depth += kDepthOfReplacement;
    cells = whole;
  }
  cells->is_inference = target.root->is_inference;
  cells->owns_data = target.root->owns_data;
  return cells;
}

/// The same view of another root.
Ref<Node> view_of_new_root(const Node& view, Node& root) {
  if (!view.is_view()) return &root;
  const Node& old_parent = parent_of(view);
  const Ref<Node> parent = view_of_new_root(old_parent, root);
  Ref<Node> twin = new Node(view.type);
  twin->root = &root;
  twin->offset = view.offset;
  twin->operation = view.operation;
  twin->result = view.result;
  twin->detail = view.detail;
  twin->is_read_only = view.is_read_only;
  twin->cut = view.cut;
  twin->detached = view.detached;
  for (const Node* operand : view.operands)
    twin->add_operand(operand != nullptr ? parent.get() : nullptr);
  return twin;
}

}  // namespace

bool is_writable(const Node& node) {
  const Node& root = *node.root;
  if (node.is_read_only || node.type->traits.is_scalar) return false;
  if (!root.is_pending()) return node.type->traits.library->is_writable(root.array);
  return !root.is_inference || is_inference_mode();
}

bool can_write(const Operands& operands, const Operation& operation) {
  const std::size_t written = operation.recipe->written_operand.value_or(0);
  const Node& target = operands.node(written);
  // Autograd has to see a write that involves a gradient.
  if (operation.grad_is_enabled ||
      (target.root->is_tracked() && (target.root->is_pending() || is_grad_enabled()))) {
    return false;
  }
  if (!is_writable(target) || !strides_nest(target.type->layout)) return false;
  // Another thread or process may be writing the cells that the mask leaves out.
  if (operation.recipe->is_masked_write && !target.root->is_pending()) return false;
  // NumPy's ufuncs and assignments to slices act as if they read all before they write.
  if (!target.type->is_tensor() && operation.spelling->is_elementwise) return true;
  // Where a source overlaps the target, any other call refuses or gives what its loop happens to.
  for (std::size_t i = 0; i < operands.objects().size(); ++i) {
    const Node& source = operands.node(i);
    if (i == written ||
        (source.root->is_pending() ? source.root != target.root : target.root->is_pending()))
      continue;
    const bool is_same =
        source.type.get() == target.type.get() && source.addresses() == target.addresses();
    if (source.addresses().meets(target.addresses()) &&
        !(is_same && operation.spelling->is_elementwise))
      return false;
  }
  return true;
}

Ref<Node> write(Operands& operands, const std::shared_ptr<Operation>& operation,
                nb::handle temporary) {
  Recording& recording = operands.recording();
  const std::size_t written = operation->recipe->written_operand.value_or(0);
  Node& target = operands.node(written);

  if (target.root->is_pending() && target.root->storage->lazy_count <= kMaxPendingViews &&
      is_box_of_root(target)) {
    const bool is_urgent = !operands.secure(*operation);
    Storage& storage = *target.root->storage;
    Ref<Node> content = root_with(target, operands.pending_node(operation, 0));
    for (Lazy& lazy : storage.lazies)
      Recording::set_node(lazy, view_of_new_root(*lazy.node, *content));
    Recording::set_content(storage, content);
    if (is_urgent) evaluate(recording, {content.get()}, Operands::kUrgency);
    return content;
  }

  evaluate(recording, {&target}, "before a write to it");
  target.root->may_be_written = true;
  const Lazy* dying = temporary ? lazy_of(temporary) : nullptr;
  const bool is_spared = dying != nullptr && !dying->is_settled() &&
                         dying->storage->lazy_count == 1 && is_running_operator();
  evaluate_readers(recording, {target.addresses()}, "before a write to what it reads",
                   is_spared ? dying->storage : nullptr);
  const Ref<Node> cells = operands.pending_node(operation, 0);
  std::optional<Subgraph> subgraph(std::in_place, Span<Node*>({cells.get()}));
  if (keep_costly_values(recording, *subgraph, dying != nullptr ? dying->storage : nullptr))
    subgraph.emplace(Span<Node*>({cells.get()}));
  Run(recording, *subgraph, "written in place").into(target);
  recording.ledger.note_write(*target.type);
  return {};
}

}  // namespace restride::python

#include "record/node.h"

#include "arrays/call.h"
#include "record/recording.h"

namespace restride::python {

Node::~Node() {
  if (is_orphan) owner->orphan_bytes -= type->bytes;
  drop_operands();
}

void Node::add_operand(Node* operand) {
  operands.push_back(operand);
  if (operand == nullptr) return;
  ++operand->references;
  depth = std::max(depth, operand->depth + 1);
}

void Node::drop_operands() {
  // A chain may be of any length, so this takes over the operands of each node that it destroys.
  detail::SmallVector<Node*, 3> left = std::move(operands);
  while (!left.empty()) {
    Node* node = left.back();
    left.pop_back();
    if (node == nullptr || --node->references > 0) continue;
    for (Node* operand : node->operands) left.push_back(operand);
    node->operands.clear();
    delete node;
  }
  depth = 0;
}

Operation& Node::find_operation() {
  if (!operation) {
    ArrayType& whole = *operands[0]->type;
    Selection selection;
    selection.read(detail, whole.layout.shape);
    operation = find_selection(whole, selection);
  }
  return *operation;
}

Ref<Node> node_in_memory(nb::handle array) {
  const Library* library = library_of(array);
  ArrayFacts facts;
  if (library == nullptr || !library->inspect(array, facts)) return {};
  Ref<ArrayType> type = ArrayType::of(*library, facts);
  if (!type) return {};
  Ref<Node> node = new Node(std::move(type));
  node->array = nb::borrow(array);
  node->data = facts.data;
  return node;
}

Ref<Node> view_node(Node& parent, Ref<ArrayType> type, std::int64_t offset) {
  Ref<Node> view = new Node(std::move(type));
  view->root = parent.root;
  view->offset = parent.offset + offset;
  view->is_read_only = parent.is_read_only;
  view->cut = parent.detached ? Node::Cut::kViewOfDetached : parent.cut;
  view->detached = parent.detached;
  if (view->is_tracked() || parent.root->is_pending()) {
    view->add_operand(&parent);
  } else {
    view->add_operand(parent.root);
    view->depth = 0;
  }
  return view;
}

}  // namespace restride::python

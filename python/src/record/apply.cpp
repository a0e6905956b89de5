#include "record/apply.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "arrays/call.h"
#include "record/evaluate.h"
#include "record/hand_over.h"
#include "record/indices.h"
#include "record/lazy_objects.h"
#include "record/operands.h"
#include "record/shuffles.h"
#include "record/temporaries.h"
#include "record/write.h"

namespace restride::python {
namespace {

/// A longer line of pending operations is evaluated. A loop of many steps then finds the same few
/// plans again, instead of making one huge one.
constexpr std::uint32_t kMaxDepth = 128;

void bound_pending_work(Recording& recording, const Node& latest) {
  if (recording.purpose == Recording::Purpose::kPlan) return;
  if (latest.depth > kMaxDepth) evaluate_all(recording, "to bound the pending work");
  // The operands of the latest operation would be alive just now in the unfused function, too.
  if (recording.orphan_bytes > latest.type->bytes) bound_memory(recording);
}

/// Whether the operation may be recorded now, as far as that does not follow from its key.
bool suits(const Operation& operation, const Operands& operands, const Recording& recording,
           nb::object& objection) {
  const Recipe& recipe = *operation.recipe;
  // A pure chain accepts some calls that the library refuses. Any other call hands them over.
  const bool stays_pure = recording.is_pure_chain && operation.spelling->is_basic_move &&
                          !recipe.ends_pure_chain && !recipe.written_operand;
  if ((recipe.is_lenient || recipe.converts) && !stays_pure) return false;
  if (recipe.may_fault && !stays_pure && operands.faults_are_strict()) {
    objection = nb::make_tuple(nb::handle(PyExc_NotImplementedError),
                               "np.errstate or a warning filter wants to know of faults at once");
    return false;
  }
  if (recipe.departs && recording.function->is_compiled_chain) return false;
  bool is_tracked = false;
  for (const Operation::Result& result : operation.results) {
    is_tracked |= result.type->traits.requires_grad;
    if (result.viewed == Placement::kFresh) continue;
    if (operands.lazy(result.viewed) == nullptr) return false;
    // PyTorch says that a view made under no_grad still requires a gradient.
    if (operands.node(result.viewed).is_tracked() && !operation.grad_is_enabled && !stays_pure &&
        !recipe.detaches && !result.is_operand) {
      return false;
    }
  }
  if (!is_tracked) return true;
  if (recipe.saves_operand && !stays_pure) return false;
  // A checkpoint inside the function later runs its part again on real tensors, and expects the
  // same tensors to be saved. PyTorch saves some that restride does not, such as a reflecting pad's
  // input.
  return saved_tensor_hooks().equal(recording.saved_tensor_hooks);
}

void note_recorded(Recording& recording, const Operation& operation) {
  const Recipe& recipe = *operation.recipe;
  recording.is_pure_chain &=
      operation.spelling->is_basic_move && !recipe.ends_pure_chain && !recipe.written_operand;
  recording.departs |= recipe.departs || recipe.is_lenient;
  recording.asks_for_c_order |= recipe.asks_for_c_order;
  for (const Operation::Result& result : operation.results) {
    if (operation.spelling->computes) {
      recording.ledger.note_arithmetic(*result.type, recipe.number_uses.size(), recipe.calls_loop);
    } else if (result.viewed == Placement::kFresh) {
      recording.ledger.note_operation(*result.type);
    } else {
      recording.ledger.note_view(*result.type);
    }
  }
}

/// Makes a lazy array of a new node. `tracked` is one that has its edges already, or null.
nb::object lazy_for(Recording& recording, const Ref<Node>& node, Storage* viewed,
                    nb::handle tracked) {
  if (!tracked) return viewed != nullptr ? new_lazy(*viewed, node) : new_lazy(recording, node);
  if (viewed != nullptr) {
    Recording::add(*lazy_of(tracked), *viewed, node);
  } else {
    recording.add(*lazy_of(tracked), node);
  }
  return nb::borrow(tracked);
}

nb::object record_results(Recording& recording, const std::shared_ptr<Operation>& operation,
                          Operands& operands) {
  const std::vector<Operation::Result>& results = operation->results;
  const bool makes_nodes = !results.empty() && !results[0].is_operand;
  const bool is_tracked = makes_nodes && results[0].type->traits.requires_grad;
  const bool is_urgent = makes_nodes && !operands.secure(*operation);
  nb::object with_edges;
  if (is_tracked && !recording.function->is_compiled_chain) {
    recording.ledger.note_edge();
    with_edges = new_tracked_tensors(operation, operands.objects());
  }
  const nb::object siblings = is_tracked && results.size() > 1 ? nb::list() : nb::object();

  References lazies;
  Ref<Node> node;
  for (std::uint32_t i = 0; i < results.size(); ++i) {
    const Operation::Result& result = results[i];
    if (result.is_operand) {
      lazies.push_back(operands.objects()[result.viewed]);
      continue;
    }
    Storage* viewed = nullptr;
    if (result.viewed == Placement::kFresh) {
      node = operands.pending_node(operation, i);
    } else {
      Node& parent = operands.node(result.viewed);
      viewed = operands.lazy(result.viewed)->storage;
      node = view_node(parent, result.type, result.offset);
      node->is_read_only |= result.is_read_only;
      if (operation->recipe->detaches) {
        node->cut = Node::Cut::kDetach;
        node->detached = std::make_shared<Node::Detached>(Node::Detached{node->type, node->offset});
      } else if (parent.is_tracked() && !is_tracked) {
        node->cut = Node::Cut::kNoGrad;
      }
      if (node->depth > 0) {
        node->operation = operation;
        node->result = i;
        // The other operands only lent a shape.
        node->operands.resize(operation->operand_types.size(), nullptr);
        std::swap(node->operands[0], node->operands[result.viewed]);
      }
    }
    node->detail = siblings;
    lazies.push_back(
        lazy_for(recording, node, viewed, with_edges ? item_of(with_edges, i) : nb::handle()));
    if (is_urgent) evaluate(recording, {node.get()}, Operands::kUrgency);
  }
  if (node) bound_pending_work(recording, *node);
  const nb::object& pack = operation->recipe->pack;
  return pack.is_valid() ? pack(to_tuple(lazies)) : nb::borrow(lazies[0]);
}

/// Null if the call has to be handed over. `objection` may then say why.
nb::object record(const Spelling& spelling, const Arguments& arguments, nb::object& objection,
                  nb::handle temporary) {
  if (!spelling.rule.is_valid()) return {};
  Operands operands(spelling, arguments);
  if (!operands.can_be_recorded()) return {};
  Recording& recording = operands.recording();
  bool was_new = false;
  const std::shared_ptr<Operation> operation = find_operation(operands.signature(), was_new);
  if (was_new) recording.ledger.note_new_operation();
  objection = operation->objection;
  if (!operation->recipe || !suits(*operation, operands, recording, objection) ||
      !operands.convert_numbers(*operation))
    return {};
  const Recipe& recipe = *operation->recipe;
  if (recipe.written_operand && !can_write(operands, *operation)) return {};
  if (!operation->index_uses.empty()) {
    objection = object_to_indices(operands, *operation);
    if (objection.is_valid()) return {};
  }

  issue(recipe.warnings, 1);
  note_recorded(recording, *operation);
  if (recipe.answer.is_valid()) return recipe.answer;
  if (!recipe.written_operand) return record_results(recording, operation, operands);
  recording.refuse_if_planning("the write by " + spelling.name);
  if (const Ref<Node> content = write(operands, operation, temporary))
    bound_pending_work(recording, *content);
  return recipe.returns_none ? nb::none() : nb::borrow(operands.objects()[*recipe.written_operand]);
}

/// The view that a basic index selects. Null if the library has to make it.
Ref<Node> selected_view(Recording& recording, Node& x, nb::handle index,
                        const Selection& selection) {
  ArrayType::Traits traits = x.type->traits;
  if (x.type->is_tensor() && recording.is_in_custom_function(autograd_state())) return {};
  const bool loses_gradient = traits.requires_grad && !is_grad_enabled();
  if (loses_gradient && !recording.is_pure_chain) return {};
  traits.requires_grad &= !loses_gradient;
  const Placement placement = selection.of(Placement{x.type->layout});
  Ref<Node> view = view_node(x, ArrayType::of(traits, placement.layout), placement.offset);
  if (loses_gradient) view->cut = Node::Cut::kNoGrad;
  if (view->depth > 0) view->detail = nb::borrow(index);
  return view;
}

}  // namespace

nb::object apply(const Spelling& spelling, const Arguments& arguments) {
  nb::object objection;
  const nb::handle temporary =
      arguments.positional.size() == 2 ? if_unnamed(arguments.positional[1]) : nb::handle();
  nb::object result = record(spelling, arguments, objection, temporary);
  if (result.is_valid()) return result;
  const bool is_about_indices = objection.is_valid() && item_of(objection, 0).is(PyExc_IndexError);
  return is_about_indices ? hand_over_with_note(spelling, arguments, objection)
                          : hand_over(spelling, arguments, objection);
}

nb::object get_item(const IndexSpellings& spellings, nb::handle x, nb::handle index) {
  Lazy& lazy = *lazy_of(x);
  if (!lazy.is_settled()) {
    Recording& recording = *lazy.storage->recording;
    const Recording::Turn turn(recording);
    Selection selection;
    // The rule takes the rest: NumPy's scalars, and steps that a tensor's view cannot have.
    if (!lazy.is_settled() && !lazy.node->type->traits.is_scalar &&
        selection.read(index, lazy.node->type->layout.shape) == Selection::Verdict::kBasic) {
      Node& node = *lazy.node;
      const bool is_tensor = node.type->is_tensor();
      if (!is_tensor && selection.picks_one_cell() && !has_fields(node.type->dtype)) {
        if (!recording.is_pure_chain) {
          recording.refuse_if_planning("reading one cell");
          evaluate(recording, {&node}, "to read one cell");
          recording.ledger.note_lazy_array(*node.type);
          return numpy_scalar(
              node.type->dtype,
              node.root->data + node.offset + selection.of(Placement{node.type->layout}).offset);
        }
        const Ref<Node> cell = selected_view(recording, node, index, selection);
        return apply(*spellings.as_scalar, {{new_lazy(*lazy.storage, cell).ptr()}});
      }
      if (!is_tensor || !selection.has_negative_step()) {
        if (const Ref<Node> view = selected_view(recording, node, index, selection)) {
          recording.ledger.note_view(*view->type);
          nb::object with_edges;
          if (view->is_tracked() && !recording.function->is_compiled_chain) {
            recording.ledger.note_edge();
            view->find_operation();
            with_edges = new_tracked_tensors(view->operation, {x.ptr()});
          }
          nb::object result = lazy_for(recording, view, lazy.storage,
                                       with_edges ? item_of(with_edges, 0) : nb::handle());
          if (view->depth > kMaxDepth && recording.purpose == Recording::Purpose::kRun) {
            real_array(recording, *view, "to bound the pending work");
            view->depth = 0;
          }
          return result;
        }
      }
    }
  }
  return apply(*spellings.get_item, {{x.ptr(), index.ptr()}});
}

void set_item(const IndexSpellings& spellings, nb::handle x, nb::handle index, nb::handle value) {
  Lazy& lazy = *lazy_of(x);
  const nb::handle temporary = if_unnamed(value);
  PyObject* const items[] = {x.ptr(), index.ptr(), value.ptr()};
  const Arguments arguments(items, std::size(items), nullptr);
  nb::object objection;
  if (lazy_of(index) != nullptr || library_of(index) != nullptr) {
    // The index may be a mask.
    if (record(*spellings.set_item, arguments, objection, if_unnamed(index)).is_valid()) return;
  } else if (!lazy.is_settled()) {
    Recording& recording = *lazy.storage->recording;
    recording.refuse_if_planning("the write by " + spellings.set_item->name);
    const Recording::Turn turn(recording);
    Selection selection;
    if (!lazy.is_settled() && !(lazy.node->root->is_tracked() && is_grad_enabled()) &&
        selection.read(index, lazy.node->type->layout.shape) == Selection::Verdict::kBasic &&
        !(lazy.node->type->is_tensor()
              ? selection.has_negative_step()
              : selection.picks_one_cell() && !lazy.node->root->is_pending())) {
      if (const Ref<Node> view = selected_view(recording, *lazy.node, index, selection)) {
        // `x[i] += 1` ends by assigning the view that it changed to itself.
        const Lazy* source = lazy_of(value);
        if (source != nullptr && source->storage == lazy.storage &&
            source->node->offset == view->offset && source->node->type.get() == view->type.get() &&
            is_writable(*view)) {
          recording.is_pure_chain = false;
          return;
        }
        if (source != nullptr && source->storage == lazy.storage &&
            PyLong_CheckExact(index.ptr()) && !view->type->is_tensor() &&
            keep_row_for_shuffle(*lazy.storage, *view)) {
          return set_item(spellings, x, index, value);
        }
        const nb::object target = new_lazy(*lazy.storage, view);
        if (record(*spellings.assign, {{target.ptr(), value.ptr()}}, objection, temporary)
                .is_valid())
          return;
      }
    }
  }
  hand_over(*spellings.set_item, arguments, objection);
}

}  // namespace restride::python

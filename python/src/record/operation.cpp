#include "record/operation.h"

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"
#include "trace/gradient.h"

namespace restride::python {
namespace {

front_end::Cache& operations() {
  static auto& table = *new front_end::Cache({.entries = 8192, .bytes = std::size_t{12} << 20});
  return table;
}

void keep(const Key& key, const std::shared_ptr<Operation>& operation) {
  // Each type may hold a shape and a few spare tensors.
  constexpr std::size_t kBytesPerType = sizeof(ArrayType) + 384;
  const std::size_t types = operation->operand_types.size() + operation->results.size();
  key.insert(operations(), operation,
             sizeof(Operation) + types * kBytesPerType +
                 (operation->recipe ? operation->recipe->held_bytes() : 0));
}

std::shared_ptr<Trace> start_trace(const Operation& operation) {
  std::vector<Operand> operands;
  operands.reserve(operation.operand_types.size());
  for (const Ref<ArrayType>& type : operation.operand_types) {
    operands.push_back({type->dtype, type->layout,
                        type->traits.requires_grad && operation.grad_is_enabled,
                        type->traits.is_scalar});
  }
  const ArrayType::Traits& traits = operation.operand_types[0]->traits;
  return std::make_shared<Trace>("fuse", *traits.library, traits.device, std::move(operands));
}

void note_results(Operation& operation, const Trace& trace) {
  const Recipe& recipe = *trace.recipe;
  operation.reads = recipe.operands_read();
  operation.index_uses = trace.chain.index_uses;
  for (std::size_t i = 0; i < recipe.results.size(); ++i) {
    const std::size_t number = recipe.results[i];
    // What is written has the layout of its target.
    Placement placement =
        recipe.written_operand ? trace.placements[number] : trace.placement_of_result(i);
    const nb::handle dtype = recipe.dtypes[number];
    const ArrayType::Traits traits = {
        &trace.library, trace.device, is_numpy_dtype(dtype) ? canonical_dtype(dtype) : dtype,
        recipe.needs_gradient[number],
        recipe.gives_scalars && placement.layout.shape.empty() && !recipe.written_operand};
    const bool is_operand = number < recipe.operand_count;
    // A scalar never changes, so it shares no memory with anything.
    if (placement.viewed != Placement::kFresh && !is_operand &&
        (traits.is_scalar || trace.operands[placement.viewed].is_scalar)) {
      placement = {dense_like(placement.layout)};
    }
    operation.results.push_back({ArrayType::of(traits, placement.layout), placement.viewed,
                                 placement.offset, placement.is_read_only, is_operand});
  }
  operation.recipe = trace.recipe;
}

/// The call's arguments, with `stand_in(i)` for operand i.
template <class StandIn>
void replace_operands(const CallSignature& call, OwnedArguments& result, StandIn stand_in) {
  std::size_t next = 0;
  std::size_t numbers = 0;
  const auto replace = [&](nb::handle leaf, std::size_t position) -> nb::object {
    if (position < 32 && (call.number_positions >> position & 1) != 0) {
      return nb::cast(NumberPlaceholder{numbers++, nb::borrow(leaf.type())});
    }
    const bool is_next = next < call.operands.size() && leaf.is(call.operands[next]);
    return is_next ? stand_in(next++) : nb::borrow(leaf);
  };
  replace_leaves(call.arguments, result, replace, true);
}

/// Fills in a new operation, by a recipe that is known for other shapes or else by the rule.
void describe(Operation& operation, CallSignature& call) {
  const std::shared_ptr<Trace> trace = start_trace(operation);
  Trace::follow_or_run_rule(trace, &call.key, [&](const std::vector<nb::object>& placeholders) {
    OwnedArguments symbolic;
    replace_operands(call, symbolic, [&](std::size_t i) { return placeholders[i]; });
    return symbolic.call(call.spelling.rule);
  });
  note_results(operation, *trace);
  if (operation.grad_is_enabled) {
    replace_operands(call, operation.arguments, [](std::size_t) { return nb::not_implemented(); });
  }
}

/// Whether the error is about the call, so that the same call would raise it again.
bool is_objection(const nb::python_error& error) {
  return error.matches(PyExc_Exception) && !error.matches(PyExc_MemoryError) &&
         !error.matches(PyExc_RecursionError);
}

/// An operation of one step, which needs no rule. `step_of(operation)` may add further operands.
template <class StepOf>
std::shared_ptr<Operation> find_native(std::int64_t kind, ArrayType& x, const Selection& selection,
                                       StepOf step_of) {
  Key key;
  key.append(kind);
  key.append(x.id);
  selection.append_to(key);
  if (auto known = key.find<Operation>(operations())) return known;
  const auto operation = std::make_shared<Operation>();
  operation->operand_types = {&x};
  operation->grad_is_enabled = x.traits.requires_grad;
  Recipe::Step step = step_of(*operation);
  const std::shared_ptr<Trace> trace = start_trace(*operation);
  Trace::run_rule(trace, [&](const std::vector<nb::object>&) {
    return make_placeholder(trace, trace->add(std::move(step), x.dtype));
  });
  note_results(*operation, *trace);
  keep(key, operation);
  return operation;
}

}  // namespace

const Program::AutogradNode& Operation::autograd_node() {
  if (autograd_node_) return *autograd_node_;
  const std::shared_ptr<Trace> trace = start_trace(*this);
  trace->follow(recipe);
  return autograd_node_.emplace(make_autograd_node(*trace));
}

std::shared_ptr<Operation> find_operation(CallSignature& call, bool& was_new) {
  const Key::Mark mark = call.key.mark();
  const auto append_types = [&] {
    for (const ArrayType* type : call.operand_types) call.key.append(type->id);
    call.key.append(call.grad_is_enabled);
  };
  append_types();
  if (auto known = call.key.find<Operation>(operations());
      known && (!known->recipe || guards_hold(known->recipe->guards))) {
    return known;
  }

  was_new = true;
  const auto operation = std::make_shared<Operation>();
  operation->spelling = &call.spelling;
  operation->operand_types.assign(call.operand_types.begin(), call.operand_types.end());
  operation->grad_is_enabled = call.grad_is_enabled;
  call.key.rewind(mark);
  try {
    try {
      describe(*operation, call);
    } catch (const Error&) {
      set_python_error();
      throw nb::python_error();
    }
  } catch (const nb::python_error& error) {
    if (!is_objection(error)) throw;
    // A copy, since the traceback would keep the caller's arrays alive.
    operation->objection = nb::make_tuple(error.type(), nb::str(error.value()));
    operation->recipe = nullptr;
    operation->results.clear();
  }
  call.key.rewind(mark);
  append_types();
  keep(call.key, operation);
  return operation;
}

std::shared_ptr<Operation> find_selection(ArrayType& x, const Selection& selection) {
  constexpr std::int64_t kSelection = 1;  // No spelling lives at this address.
  return find_native(kSelection, x, selection, [&](Operation&) {
    return Recipe::Step{{0},
                        [selection](Span<Value> values, Chain&, std::vector<Value>& results) {
                          results.push_back(selection.of(values[0]));
                        },
                        {0},
                        [selection](Span<Placement> models, const Value&, std::size_t) {
                          return selection.of(models[0]);
                        }};
  });
}

std::shared_ptr<Operation> find_replacement(ArrayType& x, const Selection& selection) {
  constexpr std::int64_t kReplacement = 2;
  return find_native(kReplacement, x, selection, [&](Operation& operation) {
    operation.operand_types.push_back(
        ArrayType::of(x.traits, selection.of(Placement{x.layout}).layout));
    return Recipe::Step{{0, 1},
                        [selection](Span<Value> values, Chain&, std::vector<Value>& results) {
                          results.push_back(selection.replaced(values[0], values[1]));
                        }};
  });
}

}  // namespace restride::python

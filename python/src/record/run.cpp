#include "record/run.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "trace/gradient.h"

namespace restride::python {

/// Views of one array share cache lines, and a plan that knows it is faster. But it holds only for
/// views at the same offsets. If other offsets come, such as a crop at a random place, a second
/// plan takes each view as an input of its own, and serves them all.
struct Run::Programs : Key::Entry {
  std::vector<std::int64_t> leaf_places;
  std::shared_ptr<Program> for_those_places;
  std::shared_ptr<Program> for_any_places;
  std::vector<Recipe::Warning> warnings;
  /// The key holds the ids of these, which would be new ones if they were dropped and made again.
  std::vector<Ref<ArrayType>> types;
};

Run::Run(Recording& recording, const Subgraph& subgraph, std::string_view purpose)
    : call(recording.function->name),
      recording_(recording),
      subgraph_(subgraph),
      purpose_(purpose) {
  const ArrayType::Traits& traits = subgraph.entries()[0].node->type->traits;
  call.library = traits.library;
  call.device = traits.device;
  for (const Subgraph::Entry& entry : subgraph.entries()) {
    if (entry.operation == nullptr) {
      call.key.append(-2 * entry.node->type->id - entry.is_tracked);
      continue;
    }
    call.key.append(entry.operation->id);
    call.key.append(std::int64_t{entry.node->result} * 2 + entry.is_tracked);
    for (const std::uint32_t operand : subgraph.operands(entry)) call.key.append(operand);
  }
  call.key.append(0);
  for (const std::uint32_t result : subgraph.results()) call.key.append(result);
}

void Run::choose_inputs(bool shares_roots) {
  inputs_.clear();
  leaf_places_.clear();
  // A plan that is shown to the user reads the arguments themselves, and a gradient saves real
  // tensors, so both take whole roots.
  const bool takes_whole_roots =
      recording_.purpose == Recording::Purpose::kPlan || subgraph_.has_tracked();
  const std::int64_t counting = new_id();
  const std::int64_t placing = new_id();
  const auto is_untracked_leaf = [](const Subgraph::Entry& entry) {
    return entry.operation == nullptr && !entry.is_tracked;
  };
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    if (!is_untracked_leaf(entry)) continue;
    Node& root = *entry.node->root;
    root.note[0] = std::exchange(root.visited_by[0], counting) == counting ? root.note[0] + 1 : 1;
  }
  for (Node* argument : listed_first_) {
    argument->visited_by[0] = placing;
    argument->note[0] = static_cast<std::uint32_t>(inputs_.size());
    inputs_.push_back({argument, argument->is_tracked()});
  }
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    if (entry.operation != nullptr) continue;
    Node& root = *entry.node->root;
    const bool is_placed = root.visited_by[0] == placing;
    const bool reads_root =
        entry.is_tracked ? is_placed && !listed_first_.empty()
                         : shares_roots && (takes_whole_roots || is_placed || root.note[0] > 1);
    if (!reads_root) {
      inputs_.push_back({entry.node, entry.is_tracked});
    } else if (std::exchange(root.visited_by[0], placing) != placing) {
      root.note[0] = static_cast<std::uint32_t>(inputs_.size());
      inputs_.push_back({&root, false});
    }
    const std::size_t input = reads_root ? root.note[0] : inputs_.size() - 1;
    leaf_places_.push_back(static_cast<std::int64_t>(input));
    leaf_places_.push_back(reads_root ? entry.node->offset : 0);
  }
  for (const Input& input : inputs_) leaf_places_.push_back(input.node->type->id);
}

Chain Run::build_chain(bool on_dense_inputs) const {
  Chain chain;
  for (const auto [node, is_tracked] : inputs_) {
    const Layout& layout = node->type->layout;
    chain.add_input(call.op, on_dense_inputs && is_tracked ? dense_like(layout) : layout,
                    node->type->dtype);
  }
  std::vector<Value> values;
  values.reserve(subgraph_.entries().size());
  // An operation with several results is built once for all of them.
  std::map<std::pair<const Operation*, std::uint32_t>, std::vector<Value>> splits;
  const std::int64_t* leaf_place = leaf_places_.data();
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    if (entry.operation == nullptr) {
      const std::int64_t input = *leaf_place++;
      const std::int64_t offset = *leaf_place++;
      const bool is_whole =
          offset == 0 && inputs_[input].node->type.get() == entry.node->type.get();
      values.push_back(
          is_whole ? chain.inputs[input]
                   : front_end::view_of(chain.inputs[input], offset, entry.node->type->layout));
      continue;
    }
    const Operation& operation = *entry.operation;
    const Span<std::uint32_t> places = subgraph_.operands(entry);
    std::vector<Value> alone;
    std::vector<Value>& built =
        operation.results.size() > 1 ? splits[{&operation, places[0]}] : alone;
    if (built.empty()) {
      std::vector<Value> operands;
      operands.reserve(operation.recipe->dtypes.size());
      for (std::size_t i = 0; i < places.size(); ++i) {
        operands.push_back(places[i] != Subgraph::kUnread
                               ? values[places[i]]
                               : Value(operation.operand_types[i]->layout));
      }
      built = operation.recipe->build(std::move(operands), chain);
    }
    values.push_back(built[operation.recipe->results[entry.node->result]]);
  }
  for (const std::uint32_t result : subgraph_.results()) {
    chain.outputs.push_back(values[result]);
    chain.output_dtypes.push_back(subgraph_.entries()[result].node->type->dtype);
  }
  return chain;
}

/// Results that derive from the same tracked inputs share a node. Any others must not: a backward
/// pass from one would give zeros to the other's inputs, and free the graph behind them.
std::vector<Program::AutogradNode> Run::autograd_nodes() const {
  using Numbers = std::vector<std::size_t>;
  std::vector<Numbers> inputs_behind;
  const std::int64_t* leaf_place = leaf_places_.data();
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    Numbers inputs;
    if (entry.operation == nullptr) {
      if (entry.is_tracked) inputs.push_back(*leaf_place);
      leaf_place += 2;
    }
    for (const std::uint32_t operand : subgraph_.operands(entry)) {
      if (operand == Subgraph::kUnread) continue;
      inputs.insert(inputs.end(), inputs_behind[operand].begin(), inputs_behind[operand].end());
    }
    std::sort(inputs.begin(), inputs.end());
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    inputs_behind.push_back(std::move(inputs));
  }
  std::map<Numbers, Numbers> outputs_by_inputs;
  for (std::size_t i = 0; i < subgraph_.results().size(); ++i) {
    const Numbers& inputs = inputs_behind[subgraph_.results()[i]];
    if (!inputs.empty()) outputs_by_inputs[inputs].push_back(i);
  }

  const Chain dense = build_chain(true);
  std::vector<Program::AutogradNode> nodes;
  for (const auto& [inputs, outputs] : outputs_by_inputs) {
    nodes.push_back(make_autograd_node(call.op, call.device, dense, outputs, inputs));
    if (nodes.back().saved_inputs.empty() || outputs.size() == 1) continue;
    // The first backward pass through a node frees what it saved.
    nodes.pop_back();
    for (const std::size_t output : outputs) {
      nodes.push_back(make_autograd_node(call.op, call.device, dense, {output}, inputs));
    }
  }
  return nodes;
}

/// `finish(chain, programs)` completes a new chain, and returns the layouts of its outputs.
template <class Finish>
void Run::run(Finish finish) {
  const bool is_planning = recording_.purpose == Recording::Purpose::kPlan;
  front_end::Cache& cache = recording_.function->programs;
  std::shared_ptr<Programs> programs = is_planning ? nullptr : call.key.find<Programs>(cache);
  choose_inputs(true);
  bool shares_roots =
      !programs || std::equal(leaf_places_.begin(), leaf_places_.end(),
                              programs->leaf_places.begin(), programs->leaf_places.end());
  // A gradient needs the roots, so it takes a new plan instead.
  if (!shares_roots && subgraph_.has_tracked()) {
    programs = nullptr;
    shares_roots = true;
  }
  if (!shares_roots) choose_inputs(false);
  if (programs) program = shares_roots ? programs->for_those_places : programs->for_any_places;

  if (!program) {
    recording_.ledger.note_new_plan(subgraph_.entries().size());
    if (!programs) {
      programs = std::make_shared<Programs>();
      programs->leaf_places.assign(leaf_places_.begin(), leaf_places_.end());
    }
    Chain chain = build_chain(false);
    std::vector<Layout> layouts = finish(chain, *programs);
    program = std::make_shared<Program>(call, chain, std::move(layouts));
    if (subgraph_.has_tracked() && !is_planning) program->autograd_nodes = autograd_nodes();
    (shares_roots ? programs->for_those_places : programs->for_any_places) = program;
    for (const Input& input : inputs_) programs->types.push_back(input.node->type);
    if (!is_planning) {
      call.key.insert(cache, programs,
                      program->held_bytes() * (shares_roots ? 1 : 2) +
                          programs->types.size() * sizeof(ArrayType));
    }
  }

  for (const auto [node, is_tracked] : inputs_) {
    const Node& root = *node->root;
    if (call.library->data_of(root.array) != root.data) {
      fail(ErrorKind::kValue, call.op, "an array was given other memory during the call");
    }
    call.inputs.push_back(is_tracked ? node->array : root.array);
    call.input_data.push_back(root.data + node->offset);
  }
  if (is_planning) return;
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    if (entry.operation == nullptr) continue;
    entry.node->was_computed = true;
    for (NumberCell& cell : entry.node->numbers) call.input_data.push_back(cell.bytes);
  }
  issue(programs->warnings, 1);
  program->run(call);
  recording_.ledger.note_pass(*subgraph_.entries()[0].node->type, program->plan.bytes_written());
  if (!recording_.listener.is_valid()) return;
  nb::list names;
  for (const Subgraph::Entry& entry : subgraph_.entries()) {
    const Spelling* spelling = entry.operation != nullptr ? entry.operation->spelling : nullptr;
    if (spelling != nullptr) names.append(spelling->name);
  }
  recording_.listener.attr("_note_run")(Program(*program), names, std::string(purpose_));
}

void Run::into_new_arrays(Span<ArrayType*> types) {
  for (const ArrayType* type : types) call.key.append(type->id);
  call.key.append(-1);
  run([&](Chain&, Programs& programs) {
    std::vector<Layout> layouts;
    layouts.reserve(types.size());
    for (ArrayType* type : types) {
      layouts.push_back(type->layout);
      programs.types.emplace_back(type);
    }
    return layouts;
  });
}

void Run::into(const Node& target) {
  const Node& root = *target.root;
  if (call.library->data_of(root.array) != root.data) {
    fail(ErrorKind::kValue, call.op, "an array was given other memory during the call");
  }
  call.out = root.array;
  call.outputs.push_back(root.array);
  call.output_data.push_back(root.data + target.offset);
  call.key.append(target.type->id);
  call.key.append(-2);
  run([&](Chain&, Programs& programs) {
    programs.types.push_back(target.type);
    return std::vector<Layout>{target.type->layout};
  });
}

void Run::into_out(nb::handle out, bool is_single) {
  if (subgraph_.has_tracked()) call.wanted.push_back(0);
  call.set_out(out);
  call.read_outputs();
  call.key.append(is_single ? -3 : -4);
  run([&](Chain& chain, Programs& programs) {
    programs.warnings = fit_to_out(call, is_single, chain);
    return call.layouts_of(call.outputs);
  });
}

}  // namespace restride::python

#include "restride/plan.h"

#include <algorithm>

#include "api/backends.h"
#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"
#include "graph/resolve.h"
#include "plan/describe.h"
#include "plan/lower.h"

namespace restride {
namespace {

std::vector<Layout> output_layouts(std::string_view op, Span<Value> outputs,
                                   const std::vector<Layout>& given) {
  if (given.empty()) {
    std::vector<Layout> dense;
    dense.reserve(outputs.size());
    for (const Value& output : outputs) dense.emplace_back(output.dtype(), output.shape());
    return dense;
  }
  if (given.size() != outputs.size()) {
    fail(ErrorKind::kValue, op, "there are ", given.size(), " output layouts, but ", outputs.size(),
         " outputs");
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    check_layout(op, "out", given[i]);
    if (given[i].shape != outputs[i].shape()) {
      fail(ErrorKind::kValue, op, "out has shape ", given[i].shape,
           ", but must have the result's shape ", outputs[i].shape());
    }
    if (given[i].dtype != outputs[i].dtype()) {
      fail(ErrorKind::kType, op, "out has dtype ", given[i].dtype,
           ", but must have the result's dtype ", outputs[i].dtype());
    }
    check_distinct_cells(op, given[i]);
  }
  return given;
}

plan::Program make_program(std::string_view op, Span<Value> inputs, Span<Value> outputs,
                           const PlanOptions& options, std::size_t& node_count) {
  detail::SmallVector<const map::Source*, 8> sources;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    sources.push_back(graph::input_of(inputs[i]).get());
    if (sources.back() == nullptr) {
      fail(ErrorKind::kValue, op, "input ", i,
           " is the result of an operator, but must be a placeholder");
    }
  }
  std::vector<Layout> layouts = output_layouts(op, outputs, options.output_layouts);
  const graph::Order order(outputs);
  node_count = order.size();
  return plan::lower(op, sources, graph::resolve(order), std::move(layouts));
}

/// Strides that are never stepped along may differ.
bool same_cells(const Layout& a, const Layout& b) {
  const std::size_t rank = b.shape.size();
  if (a.dtype != b.dtype || a.shape.size() != rank || a.strides.size() != rank) return false;
  bool same = a.odd_start == b.odd_start;
  for (std::size_t i = 0; i < rank; ++i) {
    if (a.shape[i] != b.shape[i]) return false;
    if (a.strides[i] != b.strides[i] && a.shape[i] != 1) same = false;
  }
  return same || cell_count(b.shape) == 0;
}

template <class SomeView>
plan::Pointers checked_pointers(const detail::PlanState& state, std::string_view role,
                                Span<SomeView> views, const std::vector<Layout>& layouts) {
  if (views.size() != layouts.size()) {
    fail(ErrorKind::kValue, state.op, "there are ", views.size(), " ", role,
         "s, but the plan was made for ", layouts.size());
  }
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!same_cells(views[i].layout, layouts[i])) {
      fail(views[i].layout.dtype == layouts[i].dtype ? ErrorKind::kValue : ErrorKind::kType,
           state.op, role, " ", i, " is ", views[i].layout, ", but the plan was made for ",
           layouts[i]);
    }
    state.check_view(role, i, views[i].data, layouts[i], views[i].device);
  }
  return plan::Pointers(views.empty() ? nullptr : static_cast<const void*>(&views[0].data),
                        sizeof(SomeView));
}

}  // namespace

detail::PlanState::PlanState(std::string_view op, Span<Value> inputs, Span<Value> outputs,
                             const PlanOptions& options)
    : op(op),
      device(options.device),
      inputs(inputs.begin(), inputs.end()),
      outputs(outputs.begin(), outputs.end()),
      program(make_program(op, inputs, outputs, options, node_count)),
      overlap(program),
      executable(prepare(op, program, options)) {}

std::int64_t detail::PlanState::workspace_bytes() const {
  return program.workspace_bytes == 0 ? 0 : program.workspace_bytes + plan::kWorkspaceAlignment;
}

char* detail::PlanState::aligned(void* workspace) {
  return static_cast<char*>(workspace) +
         -reinterpret_cast<std::uintptr_t>(workspace) % plan::kWorkspaceAlignment;
}

void detail::PlanState::check_view(std::string_view role, std::size_t index, const void* data,
                                   const Layout& layout, Device view_device) const {
  if (view_device != device) {
    fail(ErrorKind::kValue, op, role, " ", index, " is on ", device_name(view_device),
         ", but must be on ", device_name(device));
  }
  if (data == nullptr && !footprint(layout).empty()) {
    fail(ErrorKind::kValue, op, role, " ", index, " has shape ", layout.shape,
         ", but a null pointer");
  }
}

plan::Bindings detail::PlanState::bind(InputViews input_views, Span<MutableView> output_views,
                                       Workspace workspace) const {
  const auto input_pointers = [&](auto views) {
    return checked_pointers(*this, "input", views, program.inputs);
  };
  plan::Bindings bindings = {input_views.visit(input_pointers),
                             checked_pointers(*this, "output", output_views, program.outputs),
                             aligned(workspace.data)};
  const std::int64_t usable_bytes = workspace.data == nullptr ? 0 : workspace.bytes;
  if (usable_bytes < workspace_bytes()) {
    fail(ErrorKind::kValue, op, "the workspace has ", usable_bytes, " bytes, but the plan needs ",
         workspace_bytes());
  }
  const plan::Overlap found = overlap(bindings);
  if (found == plan::Overlap::kNeedsTemporary) {
    fail(ErrorKind::kValue, op,
         "an output overlaps an input that does not lie in its place, but only the one-shot calls "
         "can make the temporary that this needs");
  }
  bindings.in_place = found == plan::Overlap::kInPlace;
  return bindings;
}

Plan::Plan(Span<Value> inputs, Span<Value> outputs, const PlanOptions& options)
    : Plan(detail::PlanState::make("plan", inputs, outputs, options)) {
  state_->executable->complete();
}

std::size_t Plan::output_count() const { return state_->program.outputs.size(); }

const Layout& Plan::output_layout(std::size_t index) const {
  if (index >= output_count()) {
    fail(ErrorKind::kValue, "output_layout", "index is ", index, ", but the plan has ",
         output_count(), " outputs");
  }
  return state_->program.outputs[index];
}

int Plan::passes() const { return static_cast<int>(state_->program.passes.size()); }

std::int64_t Plan::workspace_bytes() const { return state_->workspace_bytes(); }

std::int64_t Plan::bytes_read() const { return state_->program.bytes_read; }

std::int64_t Plan::bytes_written() const { return state_->program.bytes_written; }

std::string Plan::describe() const { return plan::describe(state_->program, *state_->executable); }

void Plan::run(InputViews inputs, Span<MutableView> outputs, Workspace workspace,
               void* stream) const {
  plan::Bindings bindings = state_->bind(inputs, outputs, workspace);
  bindings.stream = stream;
  state_->executable->run(bindings);
}

}  // namespace restride

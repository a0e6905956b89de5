#include "api/front_end.h"

#include <mutex>

#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"
#include "cpu/run/indices.h"
#include "graph/node.h"
#include "runtime/block_cache.h"

namespace restride::front_end {
namespace {

static_assert(kMinCachedBytes == runtime::kMinCachedBytes);

using detail::PlanState;

struct Release {
  void operator()(void* data) const {
    if (bytes != 0) deallocate(data, bytes);
  }
  /// 0 for memory that a DeviceContext owns.
  std::size_t bytes;
};
using Temporary = std::unique_ptr<void, Release>;

Temporary make_temporary(std::string_view op, std::int64_t bytes, DeviceContext* context) {
  const auto size = static_cast<std::size_t>(bytes);
  if (size == 0) return {nullptr, {0}};
  if (context != nullptr) return {context->allocate(size), {0}};
  return {allocate(op, size), {size}};
}

/// The plans for outputs that overlap their inputs. Few plans ever need them, so the first run that
/// does makes them.
const PlanState::ThroughTemporaries& plans_through_temporaries(const PlanState& state) {
  std::call_once(state.through_temporaries_made, [&] {
    std::vector<Value> copies;
    std::vector<Layout> layouts = state.program.outputs;
    copies.reserve(layouts.size());
    for (Layout& layout : layouts) copies.emplace_back(layout = dense_like(layout));
    state.through_temporaries = {
        make_plan(state.op, state.inputs, state.outputs, {state.device, std::move(layouts)}),
        make_plan(state.op, copies, copies, {state.device, state.program.outputs})};
  });
  return state.through_temporaries.value();  // NOLINT(bugprone-unchecked-optional-access)
}

void run_through_temporaries(const PlanState& state, const void* const* inputs,
                             void* const* outputs, DeviceContext* context, FaultLog* faults) {
  const auto& [compute, copy_back] = plans_through_temporaries(state);
  std::vector<Temporary> temporaries;
  std::vector<void*> pointers;
  for (const Layout& layout : state.program.outputs) {
    temporaries.push_back(
        make_temporary(state.op, bytes_of(layout.dtype, cell_count(layout.shape)), context));
    pointers.push_back(temporaries.back().get());
  }
  run(compute, inputs, pointers.data(), Outputs::kFresh, context, faults);
  run(copy_back, pointers.data(), outputs, Outputs::kFresh, context);
}

}  // namespace

bool has_cast(DType from, DType to) { return restride::has_cast(from, to); }

Value placeholder(std::string_view op, const Layout& layout) {
  check_layout(op, "an input", layout);
  return graph::input(layout);
}

bool same(const Value& a, const Value& b) { return &graph::Node::of(a) == &graph::Node::of(b); }

Value view_of(const Value& placeholder, std::int64_t offset, const Layout& layout) {
  map::Map view = map::view_map(graph::input_of(placeholder), layout);
  for (map::Piece& piece : view.pieces) piece.src += offset;
  return graph::mapped(std::move(view));
}

Value filled(std::string_view op, DType dtype, const Dims& shape, const Scalar& value) {
  check_shape(op, "the result", shape, dtype);
  return graph::Node::make(dtype, shape,
                           graph::Fill{map::make_source(dtype, to_constant(op, value, dtype))});
}

std::optional<std::string> find_bad_index(const void* indices, const Layout& layout,
                                          Interval allowed) {
  return cpu::find_bad_index(static_cast<const char*>(indices), layout, allowed);
}

Plan make_plan(std::string_view op, Span<Value> inputs, Span<Value> outputs,
               const PlanOptions& options) {
  return PlanState::make(op, inputs, outputs, options);
}

void run(const Plan& plan, const void* const* inputs, void* const* outputs, Outputs kind,
         DeviceContext* context, FaultLog* faults) {
  const PlanState& state = PlanState::of(plan);
  plan::Bindings bindings = {plan::Pointers(static_cast<const void*>(inputs)),
                             plan::Pointers(static_cast<const void*>(outputs))};
  if (kind == Outputs::kGiven) {
    const plan::Overlap overlap = state.overlap(bindings);
    if (overlap == plan::Overlap::kNeedsTemporary) {
      return run_through_temporaries(state, inputs, outputs, context, faults);
    }
    bindings.in_place = overlap == plan::Overlap::kInPlace;
  }
  const Temporary workspace = make_temporary(state.op, state.workspace_bytes(), context);
  if (context != nullptr) bindings.stream = context->stream();
  bindings.workspace = PlanState::aligned(workspace.get());
  bindings.faults = faults;
  state.executable->run(bindings);
}

bool calls_functions(const Plan& plan) { return PlanState::of(plan).program.calls_functions; }

bool watches_faults(const Plan& plan) { return PlanState::of(plan).program.watches_faults; }

std::size_t held_bytes(const Plan& plan) {
  // What each costs in all the forms that a plan keeps of it. By mallinfo2, new plans of concats,
  // pads, rolls, splits and transposes hold 0.5 to 1.4 times this estimate.
  constexpr std::size_t kBytesPerPiece = 768;
  constexpr std::size_t kBytesPerNode = 384;
  const PlanState& state = PlanState::of(plan);
  std::size_t pieces = state.program.inputs.size() + state.program.outputs.size();
  for (const plan::Pass& pass : state.program.passes) {
    for (const plan::Target& target : pass.targets) {
      pieces += target.pieces.size() + target.addends.size();
    }
    for (const plan::Formula& formula : pass.formulas) {
      pieces += formula.instructions.size();
      for (const std::vector<plan::Patch>& operand : formula.operands) pieces += 2 * operand.size();
    }
  }
  return pieces * kBytesPerPiece + state.node_count * kBytesPerNode +
         2 * state.program.constants.size();
}

void* allocate(std::string_view op, std::size_t bytes) {
  void* data = runtime::allocate_block(bytes);
  if (data == nullptr) fail(ErrorKind::kMemory, op, "cannot allocate ", bytes, " bytes");
  return data;
}

void deallocate(void* data, std::size_t bytes) noexcept { runtime::free_block(data, bytes); }

std::size_t cache_room() { return runtime::block_cache_room(); }

void poison_for_tests(void* data, std::size_t bytes) { runtime::poison_for_tests(data, bytes); }

}  // namespace restride::front_end

#include "api/front_end.h"

#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"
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

/// Runs the chain into dense temporaries, and then copies those to the outputs.
void run_through_temporaries(const PlanState& state, const void* const* inputs,
                             void* const* outputs, DeviceContext* context) {
  std::vector<Temporary> temporaries;
  std::vector<void*> pointers;
  std::vector<Value> copies;
  for (const Layout& layout : state.program.outputs) {
    temporaries.push_back(
        make_temporary(state.op, bytes_of(layout.dtype, cell_count(layout.shape)), context));
    pointers.push_back(temporaries.back().get());
    copies.emplace_back(Layout(layout.dtype, layout.shape));
  }
  const Plan copy_back = make_plan(
      state.op, copies, copies, {.device = state.device, .output_layouts = state.program.outputs});
  run(make_plan(state.op, state.inputs, state.outputs, {.device = state.device}), inputs,
      pointers.data(), Outputs::kFresh, context);
  run(copy_back, pointers.data(), outputs, Outputs::kFresh, context);
}

}  // namespace

bool has_cast(DType from, DType to) { return restride::has_cast(from, to); }

Value placeholder(std::string_view op, const Layout& layout) {
  check_layout(op, "an input", layout);
  return graph::input(layout);
}

Plan make_plan(std::string_view op, Span<Value> inputs, Span<Value> outputs,
               const PlanOptions& options) {
  return PlanState::make(op, inputs, outputs, options);
}

void run(const Plan& plan, const void* const* inputs, void* const* outputs, Outputs kind,
         DeviceContext* context) {
  const PlanState& state = PlanState::of(plan);
  plan::Bindings bindings = {plan::Pointers(static_cast<const void*>(inputs)),
                             plan::Pointers(static_cast<const void*>(outputs))};
  if (kind == Outputs::kGiven) {
    const plan::Overlap overlap = state.overlap(bindings);
    if (overlap == plan::Overlap::kNeedsTemporary) {
      return run_through_temporaries(state, inputs, outputs, context);
    }
    bindings.in_place = overlap == plan::Overlap::kInPlace;
  }
  const Temporary workspace = make_temporary(state.op, state.workspace_bytes(), context);
  if (context != nullptr) bindings.stream = context->stream();
  bindings.workspace = PlanState::aligned(workspace.get());
  state.executable->run(bindings);
}

void* allocate(std::string_view op, std::size_t bytes) {
  void* data = runtime::allocate_block(bytes);
  if (data == nullptr) fail(ErrorKind::kMemory, op, "cannot allocate ", bytes, " bytes");
  return data;
}

void deallocate(void* data, std::size_t bytes) noexcept { runtime::free_block(data, bytes); }

std::size_t cache_limit() { return runtime::block_cache_limit(); }

}  // namespace restride::front_end

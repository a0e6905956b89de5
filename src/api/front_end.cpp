#include "api/front_end.h"

#include <algorithm>

#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"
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

/// The offset, in the target, of the cell of an output that has this flat index.
std::int64_t target_offset(const Layout& layout, const plan::Target& target, std::int64_t cell) {
  std::int64_t offset = layout.odd_start;
  for (std::size_t axis = layout.shape.size(); axis-- > 0; cell /= layout.shape[axis]) {
    offset += cell % layout.shape[axis] * layout.strides[axis];
  }
  return target.dtype == layout.dtype ? offset : floor_div(offset, 2);
}

}  // namespace

bool has_cast(DType from, DType to) { return restride::has_cast(from, to); }

Value placeholder(std::string_view op, const Layout& layout) {
  check_layout(op, "an input", layout);
  return Value(layout);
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

std::vector<Origin> origins(const Plan& plan, std::size_t output, Span<std::int64_t> cells) {
  const Layout& layout = plan.output_layout(output);
  const std::vector<plan::Target>& targets = PlanState::of(plan).program.passes.back().targets;
  std::size_t first_piece = 0;
  for (std::size_t i = 0; i < output; ++i) first_piece += targets[i].pieces.size();
  const std::vector<plan::Piece>& pieces = targets[output].pieces;

  std::vector<Origin> result;
  for (const std::int64_t cell : cells) {
    const bool exists = cell >= 0 && cell < cell_count(layout.shape);
    const std::int64_t offset = exists ? target_offset(layout, targets[output], cell) : 0;
    // The piece that starts last before the cell is the likeliest to hold it.
    const auto after =
        std::partition_point(pieces.begin(), pieces.end(),
                             [&](const plan::Piece& piece) { return piece.dst <= offset; });
    const auto piece = std::find_if(
        std::reverse_iterator(after), pieces.rend(), [&](const plan::Piece& candidate) {
          return map::rank(candidate, offset + 1) > map::rank(candidate, offset);
        });
    if (!exists || piece == pieces.rend()) {
      fail(ErrorKind::kValue, "origins", "no piece writes cell ", cell, " of ", layout);
    }
    const plan::Buffer::Space space = piece->source.space;
    result.push_back({space == plan::Buffer::kInput       ? Origin::kInput
                      : space == plan::Buffer::kConstants ? Origin::kConstant
                                                          : Origin::kWorkspace,
                      piece->source.index, first_piece + (&*piece - pieces.data()),
                      !piece->steps.empty()});
  }
  return result;
}

}  // namespace restride::front_end

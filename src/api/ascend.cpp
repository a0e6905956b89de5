#include "restride/ascend.h"

#include "api/backends.h"
#include "api/plan_state.h"
#include "ascend/backend.h"
#include "core/fail.h"

namespace restride::ascend {
namespace {

const Backend& backend_of(std::string_view op, const Plan& plan) {
  const detail::PlanState& state = detail::PlanState::of(plan);
  const auto* backend = dynamic_cast<const Backend*>(state.executable.get());
  if (backend == nullptr) {
    fail(ErrorKind::kValue, op, "the plan is for ", device_name(state.device),
         ", but must be for an Ascend chip");
  }
  return *backend;
}

}  // namespace

Tiling tiling(const Plan& plan, int pass) {
  const Backend& backend = backend_of("ascend::tiling", plan);
  if (pass < 0 || pass >= plan.passes()) {
    fail(ErrorKind::kValue, "ascend::tiling", "pass is ", pass, ", but must be from 0 to ",
         plan.passes() - 1);
  }
  return backend.tiling(pass);
}

void run(const Plan& plan, InputViews inputs, Span<MutableView> outputs, Workspace workspace,
         const Launcher& launcher) {
  const Backend& backend = backend_of("ascend::run", plan);
  if (!launcher) fail(ErrorKind::kValue, "ascend::run", "the launch function is empty");
  backend.launch(detail::PlanState::of(plan).bind(inputs, outputs, workspace), launcher);
}

}  // namespace restride::ascend

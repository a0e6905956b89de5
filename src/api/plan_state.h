#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/executable.h"
#include "plan/overlap.h"
#include "restride/plan.h"

namespace restride {

/// What a Plan holds.
struct detail::PlanState {
  PlanState(std::string_view op, Span<Value> inputs, Span<Value> outputs,
            const PlanOptions& options);

  static const PlanState& of(const Plan& plan) { return *plan.state_; }
  static Plan make(std::string_view op, Span<Value> inputs, Span<Value> outputs,
                   const PlanOptions& options) {
    return Plan(std::make_shared<const PlanState>(op, inputs, outputs, options));
  }

  /// The workspace that a caller must bring, with room to align it.
  std::int64_t workspace_bytes() const;
  static char* aligned(void* workspace);

  /// Refuses a view that is not on the plan's device or has cells but no pointer.
  void check_view(std::string_view role, std::size_t index, const void* data, const Layout& layout,
                  Device view_device) const;

  /// Checks the arguments of a run.
  plan::Bindings bind(InputViews input_views, Span<MutableView> output_views,
                      Workspace workspace) const;

  /// The name that errors begin with.
  std::string op;
  Device device;
  /// Kept to plan again, for a temporary, when an output overlaps an input.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::size_t node_count = 0;
  plan::Program program;
  plan::OverlapCheck overlap;
  std::unique_ptr<const plan::Executable> executable;

  struct ThroughTemporaries {
    Plan compute;
    Plan copy_back;
  };
  mutable std::once_flag through_temporaries_made;
  mutable std::optional<ThroughTemporaries> through_temporaries;
};

}  // namespace restride

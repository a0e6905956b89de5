#pragma once

#include "api/plan_state.h"
#include "cpu/blocking/divide.h"
#include "cpu/run/groups.h"
#include "helpers.h"

// Looks at the schedules of a plan of one pass, and runs those that the plan itself might not take.

namespace restride::test {

inline const plan::Program& program_of(const Plan& plan) {
  return detail::PlanState::of(plan).program;
}

inline cpu::Schedule schedule_of(const Plan& plan, cpu::Stores stores = cpu::Stores::kCached) {
  return cpu::divide(program_of(plan), program_of(plan).passes.back(), stores);
}

/// The KernelFamily bits of all pieces.
inline int families_of(const cpu::Schedule& schedule) {
  int families = 0;
  for (const int family : schedule.families) families |= family;
  return families;
}

inline Runner runner_of(const Plan& plan, const cpu::Schedule& schedule) {
  return [&](Span<View> inputs, Span<MutableView> outputs) {
    const plan::Bindings bindings = detail::PlanState::of(plan).bind(inputs, outputs, {});
    cpu::run_groups(schedule, {program_of(plan), bindings}, false);
  };
}

/// Shuffles, weaves, zips, unzips and casts in a kernel's store all need a byte lookup.
inline bool has_lookup() { return info().isa != "portable"; }

/// With narrower vectors, moving short rows one by one is often estimated to be as fast.
inline bool has_wide_vectors() { return info().isa == "avx2"; }

}  // namespace restride::test

#include "plan/workspace.h"

#include <algorithm>
#include <map>

#include "plan/program.h"

namespace restride::plan {

std::int64_t lay_out_workspace(std::vector<Claim>& claims) {
  std::vector<Claim*> by_start;
  by_start.reserve(claims.size());
  for (Claim& claim : claims) by_start.push_back(&claim);
  std::stable_sort(by_start.begin(), by_start.end(),
                   [](const Claim* a, const Claim* b) { return a->passes.lo < b->passes.lo; });

  // The workspace is cut into slots. A claim takes the smallest free slot that holds it.
  std::multimap<std::int64_t, Interval> free_by_size;
  std::multimap<std::int64_t, Interval> taken_by_end;
  std::int64_t total = 0;
  for (Claim* claim : by_start) {
    while (!taken_by_end.empty() && taken_by_end.begin()->first <= claim->passes.lo) {
      const Interval slot = taken_by_end.extract(taken_by_end.begin()).mapped();
      free_by_size.emplace(slot.size(), slot);
    }
    const std::int64_t bytes = round_up(claim->bytes, kWorkspaceAlignment);
    Interval slot = {total, total + bytes};
    if (const auto fitting = free_by_size.lower_bound(bytes); fitting != free_by_size.end()) {
      slot = free_by_size.extract(fitting).mapped();
    } else {
      total = size_sum(total, bytes);
    }
    claim->offset = slot.lo;
    taken_by_end.emplace(claim->passes.hi, slot);
  }
  return total;
}

}  // namespace restride::plan

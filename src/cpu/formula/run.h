#pragma once

#include <memory>
#include <vector>

#include "cpu/formula/schedule.h"
#include "cpu/run/addresses.h"
#include "cpu/run/trials.h"

namespace restride::cpu {

/// The formulas of one pass, ready to run. The threads share all of them at once, since a batch may
/// have a small one for each image. The program outlives it.
class PassFormulas {
 public:
  PassFormulas(const plan::Program& program, const plan::Pass& pass);

  /// `in_place` and `faults` are as in Bindings.
  void run(const Addresses& addresses, bool in_place, FaultLog* faults) const;

 private:
  void run(const Addresses& addresses, bool in_place, bool streams, FaultLog* faults) const;

  std::vector<FormulaSchedule> schedules_;
  /// The cost of each formula and all before it.
  std::vector<std::int64_t> end_costs_;
  bool first_way_streams_ = false;
  /// Null unless the other way is tried too.
  std::unique_ptr<Trials> trials_;
};

}  // namespace restride::cpu

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "cpu/blocking/streaming.h"
#include "cpu/run/addresses.h"
#include "cpu/run/trials.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// The targets of one pass that are plain copies, ready to run. The program outlives it.
///
/// A small pass has one schedule. A large one may have a few that write the same bytes, of which
/// its runs find the fastest, and one more for runs in place.
class PassCopies {
 public:
  PassCopies(const plan::Program& program, const plan::Pass& pass);

  /// `in_place` has the meaning of Bindings::in_place, so only the last pass may get it.
  void run(const Addresses& addresses, bool in_place) const;

  /// The kernels of a piece in the first schedule, in a few words. Pieces are numbered through all
  /// targets of the pass.
  std::string kernel_name(std::size_t piece) const;

 private:
  PassCopies(const plan::Program& program, const plan::Pass& pass, const StoreOptions& options);

  const Schedule& schedule_for(int way, const Addresses& addresses) const;

  const plan::Pass& pass_;
  /// The one that is likeliest to be the fastest, and those that are tried against it.
  Schedule first_;
  std::vector<Schedule> rivals_;
  std::unique_ptr<Trials> trials_;
  /// Null if runs in place can take the first schedule.
  std::unique_ptr<const Schedule> in_place_;
};

}  // namespace restride::cpu

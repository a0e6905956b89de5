#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include "cpu/blocking/streaming.h"
#include "cpu/run/addresses.h"
#include "cpu/run/trials.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// The targets of one pass that are plain copies, ready to run. The program outlives it.
///
/// A small pass has one schedule. A large one may have a few that write the same bytes, of which
/// its runs find the fastest, and one more for runs in place. Those are made when they are first
/// needed, since a shape may never come again.
class PassCopies {
 public:
  PassCopies(const plan::Program& program, const plan::Pass& pass);

  /// Makes all schedules now.
  void complete() const;

  /// `in_place` has the meaning of Bindings::in_place, so only the last pass may get it.
  void run(const Addresses& addresses, bool in_place) const;

  /// The kernels of a piece in the first schedule, in a few words. Pieces are numbered through all
  /// targets of the pass.
  std::string kernel_name(std::size_t piece) const;

 private:
  /// A schedule that the first thread to ask for it makes.
  class Deferred {
   public:
    template <class Make>
    const Schedule& get(Make make) {
      std::call_once(is_made_, [&] { schedule_ = make(); });
      return schedule_;
    }

   private:
    std::once_flag is_made_;
    Schedule schedule_;
  };

  const Schedule& schedule_of(std::size_t way) const;
  const Schedule& schedule_for(std::size_t way, const Addresses& addresses) const;
  const Schedule& schedule_in_place() const;

  const plan::Program& program_;
  const plan::Pass& pass_;
  StoreOptions options_;
  /// The one that is likeliest to be the fastest, and those that are tried against it.
  Schedule first_;
  std::unique_ptr<Deferred[]> rivals_;
  std::unique_ptr<Trials> trials_;
  /// Null if runs in place can take the first schedule.
  std::unique_ptr<Deferred> in_place_;
};

}  // namespace restride::cpu

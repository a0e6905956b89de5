#pragma once

#include <array>
#include <cstdint>

#include "record/ledger.h"
#include "record/spelling.h"

namespace restride::python {

/// Decides which calls of a fused function simply run the function as it is.
///
/// Recording costs a little for each operation, and some functions have nothing to fuse: loops over
/// single cells, or a line of matrix products. After a call that gained nothing, the next few with
/// arguments of that kind skip the recording, and then ever more of them.
class Forecast {
 public:
  /// The arguments' dtypes, rough sizes and flags, as one number.
  static std::uint64_t kind_of(const Arguments& arguments);

  /// Whether to run this call unrecorded. If so, the call uses up one skip.
  bool skips_recording(std::uint64_t kind);
  bool will_skip_recording(std::uint64_t kind) const;

  /// Whether skips_recording() could say yes for any kind.
  bool has_losses() const { return has_losses_; }

  void note(std::uint64_t kind, const Ledger& ledger);

  /// Turns skipping off for good, since a recorded call has differed from the plain function.
  void never_skip() {
    has_losses_ = false;
    may_skip_ = false;
  }
  bool may_skip() const { return may_skip_; }

 private:
  struct History {
    std::uint64_t kind = 0;
    /// How many calls in a row have lost their gain to making operations and plans.
    std::uint32_t calls_preparing = 0;
    std::uint32_t skips = 0;
    std::uint32_t skips_left = 0;
  };

  History& history_of(std::uint64_t kind) { return histories_[kind % histories_.size()]; }

  std::array<History, 31> histories_;
  bool has_losses_ = false;
  bool may_skip_ = true;
};

}  // namespace restride::python

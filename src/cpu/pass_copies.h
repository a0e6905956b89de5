#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "cpu/run/addresses.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// The targets of one pass that are plain copies, ready to run. The program outlives it.
class PassCopies {
 public:
  PassCopies(const plan::Program& program, const plan::Pass& pass);

  /// `in_place` has the meaning of Bindings::in_place, so only the last pass may get it.
  void run(const Addresses& addresses, bool in_place) const;

  /// The kernels of a piece, in a few words. Pieces are numbered through all targets of the pass.
  std::string kernel_name(std::size_t piece) const;

 private:
  const plan::Pass& pass_;
  Schedule schedule_;
  /// If the last pass streams, its runs in place take this schedule instead. They leave most cells
  /// alone, or find them in the cache.
  std::unique_ptr<const Schedule> unstreamed_;
};

}  // namespace restride::cpu

#pragma once

#include <cstdint>

#include "cpu/schedule.h"

namespace restride::cpu {

/// The ways to store the results of a pass that may be the fastest.
struct StoreOptions {
  /// The likeliest comes first. Most passes have only one.
  detail::SmallVector<Stores, 3> ways;
  /// If there are several: about how much the pass reads and writes.
  std::int64_t bytes;
};

StoreOptions store_options(const plan::Program& program, const plan::Pass& pass);

/// The same for the formulas of a pass.
StoreOptions formula_store_options(const plan::Pass& pass);

}  // namespace restride::cpu

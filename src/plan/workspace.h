#pragma once

#include <cstdint>
#include <vector>

#include "core/arithmetic.h"

namespace restride::plan {

/// A temporary's claim on the workspace.
struct Claim {
  std::int64_t bytes;
  /// From the pass that writes it to just past the last that reads it.
  Interval passes;
  std::int64_t offset = 0;
};

/// Gives each claim an offset, such that claims share bytes only if they share no pass. Returns the
/// size of the workspace, which saturates as size_sum() does.
std::int64_t lay_out_workspace(std::vector<Claim>& claims);

}  // namespace restride::plan

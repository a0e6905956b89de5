#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ascend_model/machine/finding.h"

namespace ascend_model {

struct Options {
  /// As with the compiler's `--cce-auto-sync`: vector instructions are ordered among themselves,
  /// and the scalar unit against every pipe.
  bool auto_sync = true;
  /// Lets an access run up to 32 bytes past the end of a GmAlloc allocation.
  bool gm_slack = false;
  /// What TILING_KEY_IS compares with.
  std::uint64_t tiling_key = 0;
  /// Rules that give no finding, to see the fault behind the first. An access that would leave
  /// the model's own memory is skipped.
  std::vector<Rule> ignored_rules = {};
  /// One of Counts::sync_sites, which then orders nothing: a way to prove that it is needed.
  std::optional<Site> dropped_sync = std::nullopt;
};

}  // namespace ascend_model

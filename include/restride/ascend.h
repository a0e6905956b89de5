#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "restride/export.h"
#include "restride/plan.h"

// Running a plan that was made for Device::kAscendA2 or Device::kAscend950. restride links nothing
// of the vendor's: the caller builds the kernel and launches it. See docs/ascend.md.

namespace restride::ascend {

/// The host's part of one launch. It holds no addresses, so one upload serves every run.
struct Tiling {
  /// Host memory, which lives as long as the plan.
  const void* data = nullptr;
  std::int64_t bytes = 0;
  /// How many blocks to launch. 0 if the pass has nothing to move.
  int blocks = 0;
};

/// A request to run `restride_kernel(addresses, tiling)` on `tiling.blocks` blocks, after all
/// earlier requests. Both arguments must be in global memory, at multiples of 8 bytes.
struct Launch {
  int pass = 0;
  Tiling tiling;
  std::size_t address_count = 0;
  /// Writes the `address_count` words of `addresses` to host memory. Only valid during the request.
  std::function<void(std::uint64_t* table)> write_addresses;
};

using Launcher = std::function<void(const Launch&)>;

RESTRIDE_API Tiling tiling(const Plan& plan, int pass = 0);

/// Checks its arguments as Plan::run does, and then calls `launcher` once for each pass that has
/// something to move. It allocates nothing, and never follows the pointers in the views.
RESTRIDE_API void run(const Plan& plan, InputViews inputs, Span<MutableView> outputs,
                      Workspace workspace, const Launcher& launcher);

}  // namespace restride::ascend

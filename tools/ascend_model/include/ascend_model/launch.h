#pragma once

#include <cstdint>
#include <exception>
#include <functional>

#include "ascend_model/machine/core.h"
#include "ascend_model/machine/global_memory.h"  // IWYU pragma: export

namespace ascend_model {

/// Runs `kernel` once on each of `blocks` cores of `chip`, and throws the first Finding. The kernel
/// must have been compiled for that chip.
inline Counts launch(Chip chip, std::int64_t blocks, const std::function<void()>& kernel,
                     const Options& options = {}, Site site = Site::here()) {
  if (blocks < 1 || blocks > vector_cores(chip)) {
    throw Finding(Rule::kFieldRange, 0, site,
                  text("the launch has ", blocks, " blocks, outside 1..", vector_cores(chip),
                       " on ", name_of(chip)));
  }
  LaunchState state(chip, static_cast<int>(blocks), options);
  state.scheduler.run([&](int block) {
    if (state.failure) return;
    try {
      Core core(state, block);
      kernel();
      core.release_buffers();
      core.sync.check_all_lowered();
    } catch (...) {
      if (!state.failure) state.failure = std::current_exception();
    }
  });
  if (state.failure) std::rethrow_exception(state.failure);
  return state.counts;
}

}  // namespace ascend_model

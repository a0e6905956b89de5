#pragma once

#include <exception>
#include <utility>
#include <vector>

#include "ascend_model/machine/access_history.h"
#include "ascend_model/machine/chip.h"
#include "ascend_model/machine/counts.h"
#include "ascend_model/machine/options.h"
#include "ascend_model/machine/scheduler.h"

namespace ascend_model {

/// An instruction that has run, kept to judge and to name the other half of a race.
struct Issued {
  const char* name = "";
  Site site;
  int core = 0;
  pipe_t pipe = PIPE_S;
  bool atomic = false;
};

/// What the cores of one launch share.
struct LaunchState {
  LaunchState(Chip chip, int blocks, Options options)
      : chip(chip), blocks(blocks), options(std::move(options)), scheduler(blocks) {
    counts.core_bytes.resize(blocks);
  }

  Serial last_serial() const { return static_cast<Serial>(issued.size() - 1); }

  Chip chip;
  int blocks;
  Options options;
  Scheduler scheduler;
  Counts counts;
  /// Indexed by Serial.
  std::vector<Issued> issued = {Issued{}};
  AccessHistory gm_history;
  /// The first finding, or whatever else the kernel threw.
  std::exception_ptr failure;
};

}  // namespace ascend_model

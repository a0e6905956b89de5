#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

/// Global, as in Ascend C.
enum pipe_t : std::uint8_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };

namespace ascend_model {

inline constexpr int kPipes = PIPE_ALL;

constexpr const char* name_of(pipe_t pipe) {
  constexpr const char* kNames[] = {"S", "V", "MTE2", "MTE3", "ALL"};
  return kNames[pipe];
}

/// The instructions of a launch are numbered from 1 in the order of issue. 0 means none.
using Serial = std::uint32_t;

/// For each pipe, the last of its instructions that is known to have finished.
using Clock = std::array<Serial, kPipes>;

/// The vector clocks of one core. The model executes each instruction at once; these say what real,
/// asynchronous pipes would be sure of, so a race shows whatever the schedule.
class PipeClocks {
 public:
  void issue(pipe_t pipe, Serial serial) {
    issued_[pipe] = serial;
    if (pipe == PIPE_S) known_[pipe][pipe] = serial;  // Other pipes overlap their own work.
  }

  /// Whether `observer`'s next instruction is sure to start after `serial` of `pipe` has ended.
  bool finished(pipe_t observer, pipe_t pipe, Serial serial) const {
    return serial <= known_[observer][pipe];
  }

  /// What is finished once all that was issued to `pipe` is.
  Clock after(pipe_t pipe) const {
    if (pipe == PIPE_ALL) return issued_;
    Clock clock = known_[pipe];
    clock[pipe] = issued_[pipe];
    return clock;
  }

  /// Stalls `pipe` until `clock`. The scalar unit issues for every pipe, so it holds all back.
  void wait(pipe_t pipe, const Clock& clock) {
    for (int stalled = 0; stalled < kPipes; ++stalled) {
      if (stalled != pipe && pipe != PIPE_S && pipe != PIPE_ALL) continue;
      for (int other = 0; other < kPipes; ++other) {
        known_[stalled][other] = std::max(known_[stalled][other], clock[other]);
      }
    }
  }

 private:
  Clock issued_{};
  std::array<Clock, kPipes> known_{};
};

}  // namespace ascend_model

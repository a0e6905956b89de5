#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/arithmetic.h"
#include "runtime/threads.h"

namespace restride::runtime {

/// Work that several threads do together. It is cut into *tasks*, and those are dealt into equal
/// *shares*, one for each thread. A thread begins with its own share, which is the same on every
/// run and so is in its cache. Then it takes any task that nobody has begun. The job therefore gets
/// done even if some threads come late or never.
class alignas(128) Job {
 public:
  /// With more threads than this, several begin with the same share.
  static constexpr int kMaxShares = 64;

  Job(std::int64_t cost, int threads, Task task)
      : task_(task),
        cost_(cost),
        shares_(std::min(threads, kMaxShares)),
        tasks_per_share_(
            ceil_div(threads, shares_) *
            std::clamp<std::int64_t>(cost / threads / kMinTaskCost, 1, kMaxTasksPerThread)),
        task_cost_(ceil_div(cost, shares_ * tasks_per_share_)) {
    for (int share = 0; share < shares_; ++share) begun_[share].tasks = 0;
  }

  /// Runs tasks until all are begun, and returns how many it ran.
  std::int64_t work(int first_share) {
    std::int64_t tasks = 0;
    for (int turn = 0; turn < shares_; ++turn) {
      const int share = (first_share + turn) % shares_;
      const std::atomic_ref begun(begun_[share].tasks);
      while (begun.load(std::memory_order_relaxed) < tasks_per_share_) {
        const std::int64_t number = begun.fetch_add(1, std::memory_order_relaxed);
        if (number >= tasks_per_share_) break;
        const std::int64_t first = (share * tasks_per_share_ + number) * task_cost_;
        if (first < cost_) task_({first, std::min(first + task_cost_, cost_)});
        ++tasks;
      }
    }
    return tasks;
  }

 private:
  /// Claiming a task, or finding that a share has none left, takes up to 0.1 µs.
  static constexpr std::int64_t kMinTaskCost = 256 << 10;
  static constexpr std::int64_t kMaxTasksPerThread = 32;

  /// Each counter has a cache line to itself.
  struct alignas(64) Counter {
    std::int64_t tasks;
  };

  Task task_;
  std::int64_t cost_;
  int shares_;
  std::int64_t tasks_per_share_;
  std::int64_t task_cost_;
  Counter begun_[kMaxShares];
};

}  // namespace restride::runtime

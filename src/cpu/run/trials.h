#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

namespace restride::cpu {

/// Finds the fastest of a few ways to do the same work, by timing the runs that happen anyway.
///
/// Whether streaming pays depends on how much of the cache other work takes, and on where the data
/// has just been. Planning knows neither. So the first runs take the first way, the next ones each
/// other way in turn, and the many after them the fastest. Then the trials begin again.
///
/// A way can lose its trial by bad luck, such as cold caches or a thread that came late. So after a
/// rival has won, the trials begin again much sooner.
///
/// Any number of threads may use it at once. A race can only spoil a time.
class Trials {
 public:
  /// One for each value of Stores.
  static constexpr int kMaxWays = 4;

  struct Run {
    int way;
    /// Whether the caller should time the run, and call note().
    bool is_timed;
  };

  /// A trial takes several runs, since the caches need a few to settle.
  Trials(int ways, std::int64_t runs_per_trial) : ways_(ways), runs_per_trial_(runs_per_trial) {}

  /// Counts a run, and returns the way that it should take.
  Run next();
  void note(int way, std::chrono::nanoseconds time);

 private:
  int fastest() const;

  int ways_;
  std::int64_t runs_per_trial_;
  std::atomic<std::int64_t> runs_ = 0;
  /// The way that the latest trials began with, and which a rival must clearly beat.
  std::atomic<int> holder_ = 0;
  /// Of each way's latest trial, or 0 if it has no time.
  std::atomic<std::int64_t> shortest_nanoseconds_[kMaxWays] = {};
};

/// For so many ways of work that moves so many bytes. Null if there is only one.
std::unique_ptr<Trials> trials_for(std::int64_t ways, std::int64_t bytes);

/// Calls `work(way)` with the way whose turn it is. Without trials, that is the first.
template <class Work>
void run_fastest(Trials* trials, Work work) {
  if (trials == nullptr) return work(0);
  using Clock = std::chrono::steady_clock;
  const Trials::Run run = trials->next();
  const Clock::time_point start = Clock::now();
  work(run.way);
  if (run.is_timed) trials->note(run.way, Clock::now() - start);
}

}  // namespace restride::cpu

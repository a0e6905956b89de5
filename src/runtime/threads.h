#pragma once

#include <cstdint>

#include "core/arithmetic.h"

// How work is shared among threads. Work is measured in *cost*: the bytes that a plain copy would
// move in the same time.

namespace restride::runtime {

inline constexpr int kMaxThreads = 1024;

/// The most threads that a call from this thread would use now.
int thread_limit();
void set_thread_limit(int count);

/// How many threads are worth using for work of this cost.
inline int threads_for(std::int64_t cost) {
  // Measured: two spinning threads beat one from about here, and each more takes longer to meet.
  constexpr std::int64_t kMinParallelCost = 192 << 10;
  constexpr std::int64_t kMinCostPerThread = 64 << 10;
  if (cost < kMinParallelCost) return 1;
  const int limit = thread_limit();
  return cost / kMinCostPerThread < limit ? static_cast<int>(cost / kMinCostPerThread) : limit;
}

/// Refers to a function that does the part of some work that lies in a range of its cost.
class Task {
 public:
  template <class Function>
  explicit Task(const Function* function)
      : function_(function), call_([](const void* callee, Interval costs) {
          (*static_cast<const Function*>(callee))(costs);
        }) {}

  void operator()(Interval costs) const { call_(function_, costs); }

 private:
  const void* function_;
  void (*call_)(const void* function, Interval costs);
};

void share_out(std::int64_t cost, int threads, Task task);

/// Calls `function(range)` for ranges that tile [0, cost), on up to `threads` threads, and returns
/// when all are done. The function must not throw.
template <class Function>
void share_out(std::int64_t cost, int threads, const Function& function) {
  if (threads == 1) return function(Interval{0, cost});
  share_out(cost, threads, Task(&function));
}

}  // namespace restride::runtime

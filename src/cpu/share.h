#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>

#include "core/arithmetic.h"
#include "cpu/kernels/kernels.h"
#include "runtime/threads.h"

// How work is shared among threads. Its cost is the bytes that a copy would move in that time.

namespace restride::cpu {

/// All of them or one: libgomp ends the threads that a region leaves out, and must start them anew.
inline int threads_for(std::int64_t cost) {
  // Measured: two spinning threads beat one from about here, and each more takes longer to meet.
  constexpr std::int64_t kMinParallelCost = 192 << 10;
  constexpr std::int64_t kMinCostPerThread = 16 << 10;
  if (cost < kMinParallelCost) return 1;
  const int threads = runtime::thread_limit();
  return cost >= threads * kMinCostPerThread ? threads : 1;
}

/// Of `blocks` that cost the same and follow each other from cost 0, those that begin in `costs`.
inline Interval blocks_in(Interval costs, std::int64_t block_cost, std::int64_t blocks) {
  const auto blocks_before = [&](std::int64_t cost) {
    return cost <= 0 ? 0 : cost >= blocks * block_cost ? blocks : ceil_div(cost, block_cost);
  };
  return {blocks_before(costs.lo), blocks_before(costs.hi)};
}

/// Calls `run_task(range)` for ranges that tile [0, cost). Each thread begins with its own equal
/// share, which is the same on each run and so in its cache. Then it helps those that are behind.
template <class RunTask>
void share_out(std::int64_t cost, int threads, const RunTask& run_task) {
  // Claiming a task, or finding that another thread has none left, takes up to 0.1 µs.
  constexpr std::int64_t kMinTaskCost = 256 << 10;
  constexpr std::int64_t kMaxTasksPerThread = 32;
  if (threads == 1) return run_task(Interval{0, cost});
  const std::int64_t tasks_per_thread =
      std::clamp<std::int64_t>(cost / threads / kMinTaskCost, 1, kMaxTasksPerThread);
  const std::int64_t task_cost = ceil_div(cost, threads * tasks_per_thread);
  const auto task = [=](int owner, std::int64_t number) {
    return Interval{0, task_cost}.shifted((owner * tasks_per_thread + number) * task_cost);
  };

  // A thread's first task is its own: the region waits for each thread anyway.
  struct alignas(kCacheLineBytes) Share {
    std::atomic<std::int64_t> claimed = 1;
  };
  auto* const shares =
      new (__builtin_alloca_with_align(threads * sizeof(Share), 8 * alignof(Share))) Share[threads];
  runtime::parallel_for(threads, [=, &run_task](int index, int count) {
    for (int owner = index; owner < threads; owner += count) run_task(task(owner, 0));
    for (int turn = 0; turn < threads && tasks_per_thread > 1; ++turn) {
      const int owner = (index + turn) % threads;
      std::atomic<std::int64_t>& claimed = shares[owner].claimed;
      while (claimed.load(std::memory_order_relaxed) < tasks_per_thread) {
        const std::int64_t number = claimed.fetch_add(1, std::memory_order_relaxed);
        if (number < tasks_per_thread) run_task(task(owner, number));
      }
    }
  });
}

}  // namespace restride::cpu

#include "runtime/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "runtime/control_groups.h"
#include "runtime/forks.h"
#include "runtime/machine.h"
#include "runtime/openmp.h"
#include "runtime/pool.h"

namespace restride::runtime {
namespace {

constexpr int kNotSet = 0;

/// What set_thread_limit() was given in this process. A forked child is usually one of many, so it
/// does not inherit that.
constinit std::atomic<int> given_limit = kNotSet;

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  given_limit = kNotSet;
  forget_workers();
});

}  // namespace

int thread_limit() {
  if (const int given = given_limit.load(std::memory_order_relaxed); given != kNotSet) return given;
  if (is_forked_child()) return 1;
  static const std::int64_t setting = integer_setting("RESTRIDE_NUM_THREADS", 1, kNotSet);
  if (setting != kNotSet) return static_cast<int>(std::min<std::int64_t>(setting, kMaxThreads));
  static const std::int64_t cores = std::min<std::int64_t>(allowed_cores(), quota_cores());
  // OpenMP is asked each time, since torch.set_num_threads() changes its answer.
  return static_cast<int>(std::min<std::int64_t>(cores, openmp_thread_limit()));
}

void set_thread_limit(int count) { given_limit = count; }

void share_out(std::int64_t cost, int threads, Task task) {
  if (!run_in_pytorchs_team(cost, threads, task)) run_in_pool(cost, threads, task);
}

}  // namespace restride::runtime

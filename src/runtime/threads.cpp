#include "runtime/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

#include "runtime/machine.h"

// The only file that uses OpenMP. A private pool would fight for the cores with the spinning
// workers of PyTorch and others; one OpenMP runtime in the process lets them share.
//
// That runtime is libgomp. Clang would compile a pragma to calls of another one, so its interface
// is called directly.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*body)(void* data), void* data, unsigned threads, unsigned flags);
int omp_get_max_threads();
int omp_get_num_procs();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
}

namespace restride::runtime {
namespace {

/// Whether the process was forked and has not called exec since.
bool was_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string stat;
  std::getline(std::ifstream("/proc/self/stat"), stat);
  // The flags are the seventh field after the name, which may itself hold spaces.
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkedWithoutExec) != 0;
}

/// libgomp hangs in a forked child if anyone in the parent used it, even before this library was
/// loaded.
std::atomic<bool>& in_forked_child() {
  static std::atomic<bool> forked = [] {
    pthread_atfork(nullptr, nullptr, [] { in_forked_child() = true; });
    return was_forked();
  }();
  return forked;
}

/// OpenMP counts the cores: under OMP_PROC_BIND, the calling thread's affinity is just one of them.
std::int64_t default_threads() {
  return std::min<std::int64_t>({omp_get_max_threads(), omp_get_num_procs(), quota_cores()});
}

std::atomic<int>& limit() {
  static std::atomic<int> count = static_cast<int>(std::min<std::int64_t>(
      integer_setting("RESTRIDE_NUM_THREADS", 1, default_threads()), kMaxThreads));
  return count;
}

}  // namespace

int thread_limit() { return limit().load(std::memory_order_relaxed); }

void set_thread_limit(int count) { limit() = count; }

void parallel_for(int wanted, void (*body)(const void* context, int index, int count),
                  const void* context) {
  if (wanted <= 1 || omp_in_parallel() != 0 || in_forked_child()) return body(context, 0, 1);
  auto share = [=] { body(context, omp_get_thread_num(), omp_get_num_threads()); };
  GOMP_parallel([](void* data) { (*static_cast<decltype(share)*>(data))(); }, &share, wanted, 0);
}

}  // namespace restride::runtime

#include "runtime/pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <csignal>
#include <memory>
#include <thread>
#include <utility>

#include "runtime/delays.h"
#include "runtime/job.h"
#include "runtime/openmp.h"

namespace restride::runtime {
namespace {

using std::chrono::microseconds;

/// A worker stays awake this long after a job. Awake it answers in under 1 µs, asleep in 8 to 40.
constexpr Clock::duration kAwakeTime = microseconds(1000);
/// After this much of that time, it lets any other thread that wants its core go first.
constexpr Clock::duration kEagerTime = microseconds(20);
/// A caller that has waited this long for a task gives up its core, which the worker may need.
constexpr Clock::duration kCallerSpinTime = microseconds(200);
/// Less work is done before a sleeping worker arrives, and waking it costs the caller 2 to 5 µs.
constexpr std::int64_t kMinWakingCost = 1 << 20;

constexpr Clock::duration kTimeBetweenMoves = std::chrono::milliseconds(20);

constexpr std::size_t kStackBytes = 1 << 20;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// When the latest job began, and on which core.
constinit std::atomic<Clock::time_point> last_call = Clock::time_point();
constinit std::atomic<int> callers_core = -1;

/// Moves this thread to any other core that it may use. Returns false if there is none.
bool leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  return sched_setaffinity(0, sizeof others, &others) == 0 &&
         sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

class Worker {
 public:
  /// Returns false if the system refuses another thread.
  bool start() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    const auto run = [](void* worker) -> void* { static_cast<Worker*>(worker)->serve(); };
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, run, this) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }

  /// Returns false if the worker is busy with another caller's job.
  bool offer(Job& job, int share, Clock::time_point now) {
    std::uintptr_t idle = 0;
    if (!job_.compare_exchange_strong(idle, reinterpret_cast<std::uintptr_t>(&job) | share)) {
      return false;
    }
    if (is_asleep() && asleep_.exchange(0) != 0) {
      woken_at_ = now;
      syscall(SYS_futex, &asleep_, FUTEX_WAKE_PRIVATE, 1);
    }
    return true;
  }

  /// Takes an offer back. Returns false if the worker has accepted it and is not done yet.
  bool withdraw(const Job& job) {
    std::uintptr_t word = job_.load(std::memory_order_acquire);
    if (job_in(word) != &job) return true;
    return (word & kAccepted) == 0 && job_.compare_exchange_strong(word, 0);
  }

  bool is_asleep() const { return asleep_ != 0; }
  Delays& delays() { return delays_; }

 private:
  // The low bits of a job's address are zero, and hold the worker's share and this flag.
  static constexpr std::uintptr_t kAccepted = Job::kMaxShares;
  static_assert(alignof(Job) == 2 * kAccepted);

  static Job* job_in(std::uintptr_t word) {
    return reinterpret_cast<Job*>(word & -alignof(Job));  // NOLINT(performance-no-int-to-ptr)
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "restride");
    leave_signals_to_the_host();
    undo_openmp_binding();
    while (true) {
      std::uintptr_t word = wait_for_offer();
      if (!job_.compare_exchange_strong(word, word | kAccepted)) continue;
      job_in(word)->work(static_cast<int>(word % kAccepted));
      job_.store(0, std::memory_order_release);
    }
  }

  static void leave_signals_to_the_host() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  }

  std::uintptr_t wait_for_offer() {
    Clock::time_point now = Clock::now();
    for (Clock::time_point start = now;;) {
      if (const std::uintptr_t word = job_.load(std::memory_order_relaxed)) return word;
      if (now - start > kAwakeTime || delays_.is_resting(now)) {
        sleep();
        start = now = Clock::now();
        continue;
      }
      if (now - start < kEagerTime) {
        relax();
      } else {
        sched_yield();
      }
      const Clock::time_point before = std::exchange(now, Clock::now());
      // Losing the core matters only while there are jobs to help with.
      if (now - before >= Delays::kShortest && last_call.load() > before) {
        note_delay(now - before, now);
      }
    }
  }

  /// The system sometimes wakes a worker on the caller's own core though another is idle, and takes
  /// many milliseconds to correct that. So the worker moves by itself, and counts the delay only if
  /// it had to move shortly before.
  void note_delay(Clock::duration delay, Clock::time_point now) {
    if (delay < Delays::kShortest) return;
    const int core = sched_getcpu();
    if (core == callers_core && now - moved_at_ > kTimeBetweenMoves && leave_core(core)) {
      moved_at_ = now;
    } else {
      delays_.note(delay, now);
    }
  }

  void sleep() {
    asleep_ = 1;
    // An offer that came just before that store found the worker awake, and wakes nobody.
    if (job_ != 0) {
      asleep_ = 0;
      return;
    }
    const Clock::time_point asleep_since = Clock::now();
    while (is_asleep()) syscall(SYS_futex, &asleep_, FUTEX_WAIT_PRIVATE, 1, nullptr);
    const Clock::time_point now = Clock::now();
    const Clock::time_point woken_at = woken_at_;
    if (woken_at > asleep_since) note_delay(now - woken_at, now);
  }

  alignas(64) std::atomic<std::uintptr_t> job_ = 0;
  // Callers read these on every call, and they seldom change, so they have a cache line apart.
  alignas(64) std::atomic<std::uint32_t> asleep_ = 0;
  std::atomic<Clock::time_point> woken_at_ = Clock::time_point();
  Delays delays_;
  Clock::time_point moved_at_;
};

// These are never destroyed, since the workers run until the process ends.
constinit Worker workers[kMaxThreads - 1];
constinit std::atomic<int> started_workers = 0;
constinit std::atomic<bool> is_starting_workers = false;
constinit std::atomic<Clock::time_point> next_attempt_to_start = Clock::time_point();

/// Returns how many workers there are, up to `wanted`.
int start_workers(int wanted, Clock::time_point now) {
  if (started_workers < wanted && now >= next_attempt_to_start.load() &&
      !is_starting_workers.exchange(true)) {
    while (started_workers < wanted && workers[started_workers].start()) ++started_workers;
    if (started_workers < wanted) next_attempt_to_start = now + std::chrono::seconds(1);
    is_starting_workers = false;
  }
  return std::min(started_workers.load(), wanted);
}

void wait_for(Worker& worker, const Job& job, Clock::time_point since) {
  while (!worker.withdraw(job)) {
    if (Clock::now() - since < kCallerSpinTime) {
      relax();
    } else {
      std::this_thread::sleep_for(microseconds(20));
    }
  }
}

}  // namespace

void run_in_pool(std::int64_t cost, int threads, Task task) {
  const Clock::time_point start = Clock::now();
  const int candidates = start_workers(threads - 1, start);
  // Small calls in quick succession wake the workers too, since the later ones then gain.
  const bool may_wake =
      cost >= kMinWakingCost || start - last_call.load(std::memory_order_relaxed) < kAwakeTime;
  last_call.store(start, std::memory_order_relaxed);
  callers_core.store(sched_getcpu(), std::memory_order_relaxed);

  std::bitset<kMaxThreads> helps;
  int helpers = 0;
  for (int i = 0; i < candidates; ++i) {
    helps[i] = !workers[i].delays().is_resting(start) && (may_wake || !workers[i].is_asleep());
    helpers += helps[i];
  }
  if (helpers == 0) return task({0, cost});

  Job job(cost, helpers + 1, task);
  for (int i = 0, share = 0; i < candidates; ++i) {
    if (helps[i]) helps[i] = workers[i].offer(job, ++share % Job::kMaxShares, start);
  }
  const std::int64_t own_tasks = job.work(0);
  const Clock::time_point finish = Clock::now();
  for (int i = 0; i < candidates; ++i) {
    if (!helps[i] || workers[i].withdraw(job)) continue;
    wait_for(workers[i], job, finish);
    workers[i].delays().note_wait(start, finish, own_tasks);
  }
}

void forget_workers() {
  // One more may have been starting.
  for (int i = 0; i <= std::min(started_workers.load(), kMaxThreads - 2); ++i) {
    std::construct_at(&workers[i]);
  }
  started_workers = 0;
  is_starting_workers = false;
}

}  // namespace restride::runtime

#include "runtime/openmp.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/delays.h"
#include "runtime/forks.h"
#include "runtime/job.h"

namespace restride::runtime {
namespace {

/// The functions of one runtime. GNU's, LLVM's and Intel's all have them.
struct OpenMp {
  int (*get_max_threads)();
  int (*in_parallel)();
  int (*get_thread_num)();
  int (*get_proc_bind)();
  int (*get_num_places)();
  int (*get_place_num_procs)(int place);
  void (*get_place_proc_ids)(int place, int* ids);
  void (*parallel)(void (*body)(void* data), void* data, unsigned threads, unsigned flags);
  /// Null before OpenMP 5.
  int (*pause_resource_all)(int kind);
  bool survives_forks;
};

constinit OpenMp pytorchs_runtime = {};
constinit OpenMp other_runtime = {};

/// Held while the dynamic loader is asked anything. A fork waits for it, since the child would
/// otherwise inherit one of the loader's locks, and hang when it next loads a library.
constinit std::mutex loader_mutex;
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { loader_mutex.lock(); }, [] { loader_mutex.unlock(); }, [] { loader_mutex.unlock(); });

bool load(void* library, OpenMp& runtime) {
  const auto find = [library]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  find(runtime.pause_resource_all, "omp_pause_resource_all");
  runtime.survives_forks = dlsym(library, "__kmpc_fork_call") != nullptr;
  return find(runtime.get_max_threads, "omp_get_max_threads") &&
         find(runtime.in_parallel, "omp_in_parallel") &&
         find(runtime.get_thread_num, "omp_get_thread_num") &&
         find(runtime.get_proc_bind, "omp_get_proc_bind") &&
         find(runtime.get_num_places, "omp_get_num_places") &&
         find(runtime.get_place_num_procs, "omp_get_place_num_procs") &&
         find(runtime.get_place_proc_ids, "omp_get_place_proc_ids") &&
         find(runtime.parallel, "GOMP_parallel");
}

/// Calls `visit(library)` for the loaded libraries, until it returns true.
template <class Visit>
void visit_libraries(Visit visit) {
  const auto call = [](dl_phdr_info* library, std::size_t, void* visitor) -> int {
    return (*static_cast<Visit*>(visitor))(*library);
  };
  dl_iterate_phdr(call, &visit);
}

/// Loads the runtime that is, or is linked by, a loaded library whose file name starts with `name`.
bool load_through(const char* name, OpenMp& runtime) {
  const char* path = nullptr;
  visit_libraries([&](const dl_phdr_info& library) {
    const char* file = std::strrchr(library.dlpi_name, '/');
    if (file != nullptr && std::string_view(file + 1).starts_with(name)) path = library.dlpi_name;
    return path != nullptr;
  });
  void* library = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return library != nullptr && load(library, runtime);
}

/// PyTorch's runtime, else any other, else null. A library may be loaded at any time, so this looks
/// again whenever one was.
const OpenMp* loaded_runtime() {
  static constinit std::atomic<const OpenMp*> found = nullptr;
  static constinit unsigned long long libraries_seen = 0;

  // In a forked child, a thread that no longer exists may hold the dynamic loader's lock.
  if (found == &pytorchs_runtime || is_forked_child()) return found;
  const std::unique_lock lock(loader_mutex, std::try_to_lock);
  if (!lock) return found;
  unsigned long long libraries = 0;
  visit_libraries([&](const dl_phdr_info& library) {
    libraries = library.dlpi_adds;
    return true;
  });
  if (std::exchange(libraries_seen, libraries) == libraries) return found;
  if (found != &pytorchs_runtime && load_through("libtorch_cpu.so", pytorchs_runtime)) {
    found = &pytorchs_runtime;
  }
  for (const char* name : {"libgomp", "libomp", "libiomp"}) {
    if (found == nullptr && load_through(name, other_runtime)) found = &other_runtime;
  }
  return found;
}

cpu_set_t allowed_core_set() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  const OpenMp* runtime = loaded_runtime();
  if (runtime == nullptr || runtime->get_proc_bind() == 0) return cores;
  for (int place = 0; place < runtime->get_num_places(); ++place) {
    int ids[CPU_SETSIZE];
    const int count = runtime->get_place_num_procs(place);
    if (count > CPU_SETSIZE) continue;
    runtime->get_place_proc_ids(place, ids);
    for (int i = 0; i < count; ++i) CPU_SET(ids[i], &cores);
  }
  return cores;
}

/// Whether the system would let the process start so many more threads now.
bool can_start_threads(int count) {
  std::latch all_started(1);
  std::vector<std::jthread> threads;
  try {
    while (std::ssize(threads) < count) threads.emplace_back([&] { all_started.wait(); });
  } catch (const std::exception&) {
    all_started.count_down();
    return false;
  }
  all_started.count_down();
  return true;
}

/// The size of the team that this thread may have made the runtime start. OpenMP cannot be asked
/// whether PyTorch had started it before.
constinit thread_local int started_team = 0;

/// libgomp hangs in a forked child if the forking thread has a team. The parent starts a new one
/// when it next needs it. LLVM's and Intel's runtimes look after forks themselves.
void end_team_before_fork() {
  if (std::exchange(started_team, 0) > 0 && !pytorchs_runtime.survives_forks) {
    constexpr int kSoftPause = 1;
    pytorchs_runtime.pause_resource_all(kSoftPause);
  }
}

[[maybe_unused]] const int team_fork_handler =
    pthread_atfork(end_team_before_fork, nullptr, nullptr);

/// A runtime ends the process if it cannot start a thread, so this tries that first.
bool may_start_team(int size) {
  static constinit std::atomic<bool> threads_are_short = false;
  if (size <= started_team) return true;
  if (threads_are_short || !can_start_threads(size - 1)) {
    threads_are_short = true;
    return false;
  }
  started_team = size;
  return true;
}

/// Trying the team on a crowded machine costs more than the delay, because its workers then spin,
/// LLVM's for 200 ms. So a team that stalls again right after a rest gets a much longer one.
class TeamDelays {
 public:
  bool is_resting(Clock::time_point now) const {
    return delays_.is_resting(now) || now < rest_end_.load();
  }

  /// The region opened at `start`, and the caller ran `tasks` tasks from `begin` to `finish`.
  void note_region(Clock::time_point start, Clock::time_point begin, Clock::time_point finish,
                   std::int64_t tasks, bool shared_a_core) {
    // Two threads that take turns on one core gain nothing, though neither waits for long.
    if (shared_a_core) delays_.note_however_short(finish - start, finish);
    // The caller waits for the whole team at both ends of a region.
    delays_.note(begin - start, finish);
    delays_.note_wait(begin, finish, tasks);
    if (!delays_.is_resting(finish)) return;
    const bool is_relapse = finish - rest_end_.load() < kRelapseTime;
    rest_ = is_relapse ? std::min(8 * rest_.load(), kLongestRest) : kFirstRest;
    rest_end_ = finish + rest_.load();
  }

 private:
  static constexpr Clock::duration kFirstRest = std::chrono::milliseconds(50);
  static constexpr Clock::duration kLongestRest = std::chrono::seconds(4);
  static constexpr Clock::duration kRelapseTime = std::chrono::milliseconds(500);

  Delays delays_;
  std::atomic<Clock::duration> rest_ = kFirstRest;
  std::atomic<Clock::time_point> rest_end_ = Clock::time_point();
};

}  // namespace

int openmp_thread_limit() {
  if (const OpenMp* runtime = loaded_runtime()) {
    return runtime->in_parallel() != 0 ? 1 : runtime->get_max_threads();
  }
  // The variable may hold a list, whose first number is for the outermost regions.
  static const long setting = [] {
    const char* text = std::getenv("OMP_NUM_THREADS");
    return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  }();
  return setting > 0 ? static_cast<int>(std::min<long>(setting, kMaxThreads)) : kMaxThreads;
}

int allowed_cores() {
  const cpu_set_t cores = allowed_core_set();
  // The set is empty on a machine with more cores than it has room for.
  return CPU_COUNT(&cores) > 0 ? CPU_COUNT(&cores) : kMaxThreads;
}

void undo_openmp_binding() {
  const cpu_set_t cores = allowed_core_set();
  sched_setaffinity(0, sizeof cores, &cores);
}

bool run_in_pytorchs_team(std::int64_t cost, int threads, Task task) {
  static constinit TeamDelays delays;
  const OpenMp* runtime = loaded_runtime();
  if (runtime != &pytorchs_runtime || may_be_forked_child() ||
      (!runtime->survives_forks && runtime->pause_resource_all == nullptr) ||
      runtime->in_parallel() != 0 || runtime->get_max_threads() < threads) {
    return false;
  }
  if (!may_start_team(runtime->get_max_threads())) return false;
  const Clock::time_point start = Clock::now();
  if (delays.is_resting(start)) return false;

  Job job(cost, threads, task);
  std::int64_t own_tasks = 0;
  Clock::time_point begin;
  Clock::time_point finish;
  const int callers_core = sched_getcpu();
  std::atomic<bool> shared_a_core = false;
  auto body = [&] {
    const int thread = runtime->get_thread_num();
    if (thread == 0) {
      begin = Clock::now();
      own_tasks = job.work(0);
      finish = Clock::now();
    } else if (thread < threads) {
      if (callers_core >= 0 && sched_getcpu() == callers_core) shared_a_core = true;
      job.work(thread);
    }
  };
  // The region has the team's own size, since libgomp ends the threads that a region leaves out.
  runtime->parallel([](void* data) { (*static_cast<decltype(body)*>(data))(); }, &body, 0, 0);
  delays.note_region(start, begin, finish, own_tasks, shared_a_core);
  return true;
}

}  // namespace restride::runtime

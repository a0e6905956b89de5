#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "api/front_end.h"
#include "helpers.h"
#include "runtime/control_groups.h"
#include "runtime/delays.h"
#include "runtime/forks.h"
#include "runtime/threads.h"
#include "support/random_case.h"
#include "support/reference.h"

namespace restride::test {
namespace {

constexpr std::int64_t kLargeBytes = std::int64_t{8} << 20;

/// Whether a flip that is large enough for several threads comes out right.
bool large_flip_works() {
  const Tensor x = iota({kLargeBytes / 8 / 1024, 1024});
  const Tensor flipped = evaluate(x, [](const Value& value) { return flip(value, {0}); });
  return difference(reference::flip(x, {0}), flipped).empty();
}

/// The threads that work on a job whose tasks all wait until `wanted` threads have come, or a
/// while.
std::size_t threads_that_come(int wanted) {
  std::mutex mutex;
  std::condition_variable arrival;
  std::set<std::thread::id> ids;
  runtime::share_out(kLargeBytes, wanted, [&](Interval) {
    std::unique_lock lock(mutex);
    ids.insert(std::this_thread::get_id());
    arrival.notify_all();
    arrival.wait_for(lock, std::chrono::milliseconds(20),
                     [&] { return std::ssize(ids) == wanted; });
  });
  return ids.size();
}

/// On a busy machine the workers rest now and then, so one attempt proves nothing.
bool eventually(const std::function<bool()>& attempt) {
  for (int i = 0; i < 200; ++i) {
    if (attempt()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return false;
}

/// How often each unit of cost is handed out, which must be once.
void expect_exact_cover(std::int64_t cost, int threads) {
  std::mutex mutex;
  std::map<std::int64_t, std::int64_t> ranges;
  runtime::share_out(cost, threads, [&](Interval costs) {
    const std::lock_guard lock(mutex);
    EXPECT_TRUE(ranges.emplace(costs.lo, costs.hi).second);
  });
  std::int64_t end = 0;
  for (const auto& [lo, hi] : ranges) EXPECT_EQ(std::exchange(end, hi), lo);
  EXPECT_EQ(end, cost);
}

/// The exit status of a forked child that runs `works`: 0 if that returns true.
int status_of_child(const std::function<bool()>& works) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);  // Turns a hang into a failure.
    _exit(works() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Threads, AsManyComeAsAreWanted) {
  EXPECT_TRUE(eventually([] { return threads_that_come(3) == 3; }));
}

TEST(Threads, TasksTileTheWork) {
  for (const int threads : {1, 2, 3, 70}) {
    for (const std::int64_t cost : {1, 5, 1 << 20, (1 << 30) + 7})
      expect_exact_cover(cost, threads);
  }
}

TEST(Threads, ATaskMayShareOutWorkItself) {
  runtime::share_out(kLargeBytes, 2, [](Interval) { expect_exact_cover(kLargeBytes, 2); });
}

TEST(Threads, AHelperRestsAfterRepeatedDelaysButNotAfterOne) {
  using std::chrono::milliseconds;
  const runtime::Clock::time_point now = runtime::Clock::now();
  runtime::Delays delays;
  delays.note(milliseconds(4), now);
  EXPECT_FALSE(delays.is_resting(now));
  delays.note(milliseconds(4), now + milliseconds(8));
  EXPECT_TRUE(delays.is_resting(now + milliseconds(8)));
  EXPECT_FALSE(delays.is_resting(now + milliseconds(100)));
}

std::atomic<bool> another_thread_wrote = false;

/// Whether a thread other than the main one writes part of a large output. The output is
/// write-protected, so the first write to each page reports here.
bool copy_uses_another_thread() {
  struct sigaction handler = {};
  handler.sa_flags = SA_SIGINFO;
  handler.sa_sigaction = [](int, siginfo_t* fault, void*) {
    if (gettid() != getpid()) another_thread_wrote = true;
    auto* address = static_cast<char*>(fault->si_addr);
    mprotect(address - reinterpret_cast<std::uintptr_t>(address) % page_bytes(), 1,
             PROT_READ | PROT_WRITE);
  };
  const GuardedTensor x(Layout(DType::kUInt8, {kLargeBytes}));
  GuardedTensor out(x.view.layout);
  out.buffer.protect();
  another_thread_wrote = false;
  struct sigaction previous = {};
  sigaction(SIGSEGV, &handler, &previous);
  copy(x.view, out.view);
  sigaction(SIGSEGV, &previous, nullptr);
  return another_thread_wrote;
}

TEST(Threads, ALargeCallUsesAsManyAsAreSet) {
  const ThreadCount one(1);
  EXPECT_EQ(info().threads, 1);
  EXPECT_FALSE(copy_uses_another_thread());

  const ThreadCount two(2);
  EXPECT_EQ(get_num_threads(), 2);
  EXPECT_TRUE(eventually(copy_uses_another_thread));
}

TEST(Threads, MoreThanThereAreCoresGiveTheSameResult) {
  const ThreadCount many(64);
  EXPECT_TRUE(large_flip_works());
}

TEST(Threads, AForkedChildHasOneUntilItAsksForMore) {
  const ThreadCount two(2);
  ASSERT_TRUE(large_flip_works());
  EXPECT_EQ(status_of_child([] { return get_num_threads() == 1 && large_flip_works(); }), 0);
#ifdef RESTRIDE_TEST_EMULATED
  GTEST_SKIP() << "qemu aborts when the forked child of a threaded process starts a thread";
#endif
  EXPECT_EQ(status_of_child([] {
              set_num_threads(2);
              return eventually(copy_uses_another_thread);
            }),
            0);
}

// Sanitizers make frames several times larger.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void on_a_stack_of_128_kib(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Threads, ASmallStackIsEnough) {
  on_a_stack_of_128_kib([] {
    for (const std::uint64_t seed : seeds(40)) {
      const Case test_case =
          random_case(seed, {.max_operators = 3, .max_bytes = 200 << 10, .large_percent = 100});
      EXPECT_EQ(check(test_case, runner_of(make_plan(test_case))), "") << test_case.description;
    }
  });
}

TEST(Threads, ASmallStackIsEnoughForAnyNumberOfPasses) {
  on_a_stack_of_128_kib([] {
    const Tensor x = iota({4});
    const Tensor y = evaluate(x, [](Value value) {
      // Seven casts fill a pass.
      for (int i = 0; i < 7 * 1000; ++i)
        value = astype(astype(value, DType::kInt32), DType::kInt64);
      return value;
    });
    EXPECT_EQ(difference(x, y), "");
  });
}
#endif

bool is_mapped(void* page) { return msync(page, 1, MS_ASYNC) == 0; }

TEST(BlockCache, KeepsFreedBlocksUntilItIsEmptied) {
  empty_cache();
  void* block = front_end::allocate("test", kLargeBytes);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % 64, 0U);
  front_end::deallocate(block, kLargeBytes);
  EXPECT_TRUE(is_mapped(block));
  ASSERT_EQ(front_end::allocate("test", kLargeBytes - 1), block);
  front_end::deallocate(block, kLargeBytes - 1);
  empty_cache();
  EXPECT_FALSE(is_mapped(block));
}

TEST(BlockCache, DropsTheOldestPastItsLimit) {
  set_cache_limit(kLargeBytes);
  void* older = front_end::allocate("test", kLargeBytes);
  void* newer = front_end::allocate("test", kLargeBytes);
  front_end::deallocate(older, kLargeBytes);
  front_end::deallocate(newer, kLargeBytes);
  EXPECT_FALSE(is_mapped(older));
  EXPECT_TRUE(is_mapped(newer));
  set_cache_limit(0);
  EXPECT_FALSE(is_mapped(newer));
  set_cache_limit(std::int64_t{1} << 30);
}

TEST(BlockCache, DropsABlockThatIsNotAskedForAgain) {
  void* unwanted = front_end::allocate("test", kLargeBytes);
  void* wanted = front_end::allocate("test", kLargeBytes / 8);
  front_end::deallocate(unwanted, kLargeBytes);
  for (int i = 0; i < 1100; ++i) {
    front_end::deallocate(wanted, kLargeBytes / 8);
    ASSERT_EQ(front_end::allocate("test", kLargeBytes / 8), wanted);
  }
  EXPECT_FALSE(is_mapped(unwanted));
  front_end::deallocate(wanted, kLargeBytes / 8);
}

/// A folder that stands in for the root of the file system.
class FakeRoot {
 public:
  explicit FakeRoot(const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(path + name).parent_path());
      std::ofstream(path + name) << text;
    }
  }
  FakeRoot(const FakeRoot&) = delete;
  FakeRoot& operator=(const FakeRoot&) = delete;
  ~FakeRoot() { std::filesystem::remove_all(path); }

  const std::string path = testing::TempDir() + "restride_root_" + std::to_string(getpid());
};

TEST(ControlGroups, LimitsOfVersion1CountAtAnyDepth) {
  const FakeRoot root({
      {"/proc/self/cgroup", "5:memory:/slurm/job/step\n4:cpu,cpuacct:/slurm/job/step\n0::/\n"},
      {"/proc/self/mountinfo",
       "3 2 0:3 / /cg/cpu,cpuacct rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n"
       "4 2 0:4 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
       "5 2 0:5 / /cg/memory rw - cgroup cgroup rw,memory\n"},
      {"/cg/cpu,cpuacct/slurm/job/step/cpu.cfs_quota_us", "-1"},
      {"/cg/cpu,cpuacct/slurm/job/step/cpu.cfs_period_us", "100000"},
      {"/cg/cpu,cpuacct/slurm/job/cpu.cfs_quota_us", "250000"},
      {"/cg/cpu,cpuacct/slurm/job/cpu.cfs_period_us", "100000"},
      {"/cg/memory/memory.limit_in_bytes", "9223372036854771712"},
      {"/cg/memory/slurm/job/memory.limit_in_bytes", "8000"},
      {"/cg/memory/slurm/job/step/memory.limit_in_bytes", "5000"},
  });
  EXPECT_EQ(runtime::quota_cores(root.path), 3);
  EXPECT_EQ(runtime::memory_limit_bytes(root.path), 5000);
}

TEST(ControlGroups, AContainerMountsItsOwnPartOfVersion2) {
  const FakeRoot root({
      {"/proc/self/cgroup", "0::/pods/a/work\n"},
      {"/proc/self/mountinfo", "3 2 0:3 /pods/a /cg rw - cgroup2 cgroup2 rw\n"},
      {"/cg/cpu.max", "400000 100000"},
      {"/cg/memory.max", "max"},
      {"/cg/work/cpu.max", "max 100000"},
      {"/cg/work/memory.max", "7000"},
  });
  EXPECT_EQ(runtime::quota_cores(root.path), 4);
  EXPECT_EQ(runtime::memory_limit_bytes(root.path), 7000);
  EXPECT_EQ(runtime::quota_cores(root.path + "/nowhere"), runtime::kUnlimited);
}

// The Concurrency suite is also what ThreadSanitizer runs.

void on_four_threads(const std::function<void(int)>& body) {
  std::array<std::jthread, 4> threads;
  for (int i = 0; i < 4; ++i) threads[i] = std::jthread(body, i);
}

TEST(Concurrency, ThreadsShareValuesAndPlans) {
  for (const std::uint64_t seed : seeds(60)) {
    const Case test_case = random_case(seed);
    const Runner shared = runner_of(make_plan(test_case));
    on_four_threads([&](int thread) {
      const Runner run = thread == 0 ? runner_of(make_plan(test_case)) : shared;
      EXPECT_EQ(check(test_case, run), "") << test_case.description;
    });
  }
}

// More shapes than the cache of plans holds, so that plans are dropped while others run them.
TEST(Concurrency, ThreadsShareThePlansOfOneShotCalls) {
  on_four_threads([](int thread) {
    const Ints x = cells_of<std::int64_t>(iota({1500}));
    Ints out(x.size());
    for (std::int64_t i = 0; i < 3000; ++i) {
      const std::int64_t cells = 1 + i * (thread / 2 + 1) % std::ssize(x);
      flip(View(x.data(), DType::kInt64, {cells}), {0},
           MutableView(out.data(), DType::kInt64, {cells}));
      ASSERT_EQ(out[0], cells - 1);
      ASSERT_EQ(out[cells - 1], 0);
    }
  });
}

TEST(Concurrency, CallersShareTheWorkers) {
  const ThreadCount three(3);
  on_four_threads([](int) {
    for (int i = 0; i < 200; ++i) expect_exact_cover(kLargeBytes, 3);
    EXPECT_TRUE(large_flip_works());
  });
}

// A flip onto itself takes its temporary from the cache of blocks.
TEST(Concurrency, ThreadsShareTheCacheOfBlocks) {
  on_four_threads([](int thread) {
    const Tensor cells = reference::roll(iota({40'000}), {thread}, {0});
    const GuardedTensor x(cells);
    for (int i = 0; i < 20; ++i) {
      flip(x.view, {0}, x.view);
      if (i % 5 == thread) empty_cache();
    }
    EXPECT_EQ(difference(cells, read(x.view)), "");
  });
}

TEST(Forks, AProcessWithoutFlagsMayBeAForkedChild) {
  using runtime::Origin, runtime::origin_in;
  EXPECT_EQ(origin_in("7 (a) b) R 1 7 7 0 -1 4194304 90"), Origin::kExec);
  EXPECT_EQ(origin_in("7 (a) b) R 1 7 7 0 -1 4194368 90"), Origin::kFork);
  EXPECT_EQ(origin_in("7 (python) R 1 7 7 0 0 0 0"), Origin::kUnknown);
  EXPECT_EQ(origin_in(""), Origin::kUnknown);
}

}  // namespace
}  // namespace restride::test

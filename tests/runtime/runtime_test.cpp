#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <set>
#include <thread>

#include "api/front_end.h"
#include "helpers.h"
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

TEST(Threads, ParallelForUsesAThreadPerIndex) {
  std::array<std::thread::id, 3> ids;
  runtime::parallel_for(3, [&](int index, int) { ids[index] = std::this_thread::get_id(); });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 3U);
  EXPECT_EQ(std::count(ids.begin(), ids.end(), std::thread::id()), 0);
}

TEST(Threads, NestedCallsRunSerially) {
  std::atomic<int> calls = 0;
  runtime::parallel_for(
      2, [&](int, int) { runtime::parallel_for(2, [&](int, int count) { calls += count; }); });
  EXPECT_EQ(calls, 2);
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
  EXPECT_TRUE(copy_uses_another_thread());
}

TEST(Threads, MoreThanThereAreCoresGiveTheSameResult) {
  const ThreadCount many(64);
  EXPECT_TRUE(large_flip_works());
}

TEST(Threads, AForkedChildFinishes) {
  const ThreadCount two(2);
  ASSERT_TRUE(large_flip_works());
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    alarm(300);  // Turns a hang into a failure.
    _exit(large_flip_works() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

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

// The Concurrency suite is also what ThreadSanitizer runs. It reports false races inside libgomp,
// so these tests leave the library's own thread count alone.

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

}  // namespace
}  // namespace restride::test

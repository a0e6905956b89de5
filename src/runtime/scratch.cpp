#include "runtime/scratch.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "runtime/threads.h"

namespace restride::runtime {
namespace {

/// A thread that has lost its core still holds its area, so there are more areas than cores.
constexpr long kAreasPerCore = 2;
constexpr long kMinAreas = 8;

struct alignas(64) Flag {
  std::atomic<bool> is_taken;
};

constinit Flag flags[kMaxThreads];
constinit char* first_area = nullptr;
constinit long area_count = 0;

void map_areas() {
  // Pages cost nothing until they are touched, but a limit on address space may allow only a few.
  long count =
      std::clamp<long>(kAreasPerCore * sysconf(_SC_NPROCESSORS_ONLN), kMinAreas, kMaxThreads);
  for (; count > 0; count /= 2) {
    void* memory = mmap(nullptr, count * kScratchBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) continue;
    first_area = static_cast<char*>(memory);
    area_count = count;
    pthread_atfork(nullptr, nullptr, [] {
      for (long i = 0; i < area_count; ++i) flags[i].is_taken = false;
    });
    return;
  }
  throw std::bad_alloc();
}

}  // namespace

void reserve_scratch() { [[maybe_unused]] static const bool is_mapped = (map_areas(), true); }

Scratch::Scratch() {
  // The area with the number of this core is likely to be in its cache.
  const long first = std::max(sched_getcpu(), 0);
  for (long tries = 0;; ++tries) {
    const long area = (first + tries) % area_count;
    is_taken_ = &flags[area].is_taken;
    data_ = first_area + area * kScratchBytes;
    if (!is_taken_->exchange(true, std::memory_order_acquire)) return;
    if (tries >= area_count) sched_yield();
  }
}

}  // namespace restride::runtime

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

// Memory for what a task makes on the way, such as cells that wait to be cast. It cannot be on the
// stack, which may be as small as 128 KiB, and a run must not allocate. So planning sets aside a
// few areas for each core, and a task borrows one.

namespace restride::runtime {

inline constexpr std::int64_t kScratchBytes = 256 << 10;

/// Called by each plan that will borrow a Scratch. Throws std::bad_alloc if there is no memory.
void reserve_scratch();

/// kScratchBytes that start at a cache line, and that no other thread uses while this object lives.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { is_taken_->store(false, std::memory_order_release); }

  char* data() const { return data_; }

 private:
  std::atomic<bool>* is_taken_;
  char* data_;
};

}  // namespace restride::runtime

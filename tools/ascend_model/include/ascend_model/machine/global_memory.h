#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>

namespace ascend_model {

inline std::int64_t address_of(const void* pointer) {
  return reinterpret_cast<std::intptr_t>(pointer);
}

struct Allocation {
  std::int64_t address = 0;
  std::int64_t bytes = 0;
  /// Bytes after the end that belong to nothing else, for Options::gm_slack.
  std::int64_t slack_bytes = 0;
};

/// The host memory that counts as the device's global memory. Shared by all threads.
class GlobalMemory {
 public:
  static GlobalMemory& instance() {
    static GlobalMemory memory;
    return memory;
  }

  void add(Allocation allocation) {
    const std::lock_guard lock(mutex_);
    allocations_[allocation.address] = allocation;
  }

  /// Whether an allocation began there.
  bool remove(std::int64_t address) {
    const std::lock_guard lock(mutex_);
    return allocations_.erase(address) != 0;
  }

  /// The allocation that `address` points into, or to the end of.
  std::optional<Allocation> find(std::int64_t address) const {
    const std::lock_guard lock(mutex_);
    const auto next = allocations_.upper_bound(address);
    if (next == allocations_.begin()) return std::nullopt;
    const Allocation& allocation = std::prev(next)->second;
    if (address - allocation.address > allocation.bytes + allocation.slack_bytes) return {};
    return allocation;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::int64_t, Allocation> allocations_;
};

/// While it lives, the caller's own memory is one allocation of global memory.
class GlobalRegion {
 public:
  GlobalRegion(const void* data, std::size_t bytes) : address_(address_of(data)) {
    GlobalMemory::instance().add({address_, static_cast<std::int64_t>(bytes)});
  }
  GlobalRegion(const GlobalRegion&) = delete;
  GlobalRegion& operator=(const GlobalRegion&) = delete;
  ~GlobalRegion() { GlobalMemory::instance().remove(address_); }

 private:
  std::int64_t address_;
};

}  // namespace ascend_model

#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace restride {

/// The floating-point faults of one run, by the name of the operation that had them. All the
/// threads of the run may add to it at once, and it allocates nothing.
class FaultLog {
 public:
  void note(const char* name, std::uint8_t faults) {
    kinds_ |= faults;
    for (Entry& entry : entries_) {
      const char* known = nullptr;
      if (!entry.name.compare_exchange_strong(known, name) && known != name) continue;
      entry.faults |= faults;
      return;
    }
  }

  /// The Fault bits that any operation has had.
  std::uint8_t kinds() const { return kinds_; }

  /// Calls `visit(name, faults)`, once the run is over.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) {
      if (entry.faults != 0) visit(entry.name.load(), entry.faults.load());
    }
  }

 private:
  struct Entry {
    std::atomic<const char*> name;
    std::atomic<std::uint8_t> faults;
  };

  std::atomic<std::uint8_t> kinds_;
  /// The faults of still more kinds of operations in one run go unnamed.
  std::array<Entry, 16> entries_;
};

}  // namespace restride

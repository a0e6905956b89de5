#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <map>

#include "ascend_model/machine/pipe_clocks.h"

namespace ascend_model {

/// The instructions that a new access to some bytes can conflict with.
struct LastAccesses {
  friend bool operator==(const LastAccesses&, const LastAccesses&) = default;

  Serial write = 0;
  /// Each pipe's last read since that write.
  std::array<Serial, kPipes> reads{};
  /// The last read, and the last atomic write, whose place another core's took.
  Serial displaced_read = 0;
  Serial displaced_write = 0;
  bool written = false;
};

/// LastAccesses for every byte of an address space, as runs of equal bytes.
class AccessHistory {
 public:
  /// Calls `update(LastAccesses&, first, last)` on runs that together are [first, last).
  template <class Update>
  void update(std::int64_t first, std::int64_t last, const Update& update) {
    auto run = cut(find(first), first);
    while (run->first < last) {
      auto next = std::next(run);
      if (next->first > last) next = cut(run, last);
      update(run->second, run->first, next->first);
      join_with_previous(run);
      run = next;
    }
    recent_ = join_with_previous(run);
  }

 private:
  /// A run lasts until the next one starts. The first and the last are never updated.
  using Runs = std::map<std::int64_t, LastAccesses>;

  Runs::iterator find(std::int64_t address) {
    // The bursts of a copy ascend, so the run is mostly at or just after the one before.
    for (int tries = 0; tries < 3 && recent_->first <= address; ++tries) {
      const auto next = std::next(recent_);
      if (address < next->first) return recent_;
      recent_ = next;
    }
    return std::prev(runs_.upper_bound(address));
  }

  Runs::iterator cut(Runs::iterator run, std::int64_t address) {
    return run->first == address ? run : runs_.emplace_hint(std::next(run), address, run->second);
  }

  Runs::iterator join_with_previous(Runs::iterator run) {
    const auto previous = std::prev(run);
    if (previous->second != run->second) return run;
    runs_.erase(run);
    return previous;
  }

  Runs runs_ = {{INT64_MIN, {}}, {INT64_MAX, {}}};
  Runs::iterator recent_ = runs_.begin();
};

}  // namespace ascend_model

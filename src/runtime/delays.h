#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace restride::runtime {

using Clock = std::chrono::steady_clock;

/// Tells when a helping thread does more harm than good, because other work wants its core.
///
/// The system then takes the core away for milliseconds at a time, and a call that takes ten
/// microseconds on one thread may have to wait that long. So each delay earns the helper a rest
/// many times as long, which keeps delays to a small part of all time. The first few milliseconds
/// are forgiven, since even an idle machine has a delay now and then.
class Delays {
 public:
  /// Interrupts and waking up take less than this.
  static constexpr Clock::duration kShortest = std::chrono::microseconds(200);

  bool is_resting(Clock::time_point now) const {
    return paid_off_.load(std::memory_order_relaxed) - now > kForgiven * kRestFactor;
  }

  void note(Clock::duration delay, Clock::time_point now) {
    if (delay >= kShortest) note_however_short(delay, now);
  }

  void note_however_short(Clock::duration delay, Clock::time_point now) {
    paid_off_.store(std::max(paid_off_.load(std::memory_order_relaxed), now) +
                        std::min(delay, kLongest) * kRestFactor,
                    std::memory_order_relaxed);
  }

  /// Notes how much longer the caller waited for a helper than finishing a task should take. The
  /// caller itself ran `tasks` tasks from `start` to `finish`.
  void note_wait(Clock::time_point start, Clock::time_point finish, std::int64_t tasks) {
    const Clock::time_point now = Clock::now();
    note(now - finish - 2 * (finish - start) / std::max<std::int64_t>(tasks, 1), now);
  }

 private:
  /// A longer delay says no more about the load: the process was probably stopped.
  static constexpr Clock::duration kLongest = std::chrono::milliseconds(16);
  static constexpr Clock::duration kForgiven = std::chrono::milliseconds(6);
  static constexpr int kRestFactor = 24;

  std::atomic<Clock::time_point> paid_off_ = Clock::time_point();
};

}  // namespace restride::runtime

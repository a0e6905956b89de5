#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "ascend_model/machine/pipe_clocks.h"

namespace ascend_model {

/// Runs the blocks of a launch one at a time, lowest first. They share the caller's thread until
/// one waits at a barrier; from then on each needs a stack, and so a thread, of its own.
class Scheduler {
 public:
  explicit Scheduler(int blocks) : states_(blocks, kReady), met_after_(blocks, 0) {}

  /// `body(block)` must not throw.
  void run(std::function<void(int)> body) {
    body_ = std::move(body);
    for (int block = 0; block < blocks() && threads_.empty(); ++block) take_turn(block);
    for (std::thread& thread : threads_) thread.join();
  }

  /// Waits until blocks 0 to `party` - 1 have all come, and returns false if they never will.
  /// `issued` is the launch's latest instruction.
  bool meet(int block, int party, Serial issued) {
    std::unique_lock lock(mutex_);
    if (threads_.empty()) {
      for (int later = block + 1; later < blocks(); ++later) {
        threads_.emplace_back([this, later] { take_turn(later); });
      }
    }
    states_[block] = party;
    if (party <= blocks() && std::count(states_.begin(), states_.begin() + party, party) == party) {
      std::fill_n(states_.begin(), party, kReady);
      std::fill_n(met_after_.begin(), party, issued);
    }
    pass_turn();
    turn_changed_.wait(lock, [&] { return turn_ == block; });
    return std::exchange(states_[block], kReady) == kReady;
  }

  /// Whether the two blocks have met since `serial` was issued.
  bool met_since(int a, int b, Serial serial) const { return serial <= met_after_[std::max(a, b)]; }

 private:
  /// Any other state is the size of the party that the block waits for.
  static constexpr int kReady = 0;
  static constexpr int kDone = -1;

  int blocks() const { return static_cast<int>(states_.size()); }

  void take_turn(int block) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == block; });
    lock.unlock();
    body_(block);
    lock.lock();
    states_[block] = kDone;
    pass_turn();
  }

  /// If no block is ready, a waiting one gets the turn and learns that it is stuck.
  void pass_turn() {
    auto next = std::find(states_.begin(), states_.end(), kReady);
    if (next == states_.end()) {
      next = std::find_if(states_.begin(), states_.end(), [](int state) { return state != kDone; });
    }
    turn_ = static_cast<int>(next - states_.begin());
    turn_changed_.notify_all();
  }

  std::function<void(int)> body_;
  std::vector<int> states_;
  std::vector<Serial> met_after_;
  int turn_ = 0;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::vector<std::thread> threads_;
};

}  // namespace ascend_model

#include "cpu/run/trials.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace restride::cpu {

Trials::Run Trials::next() {
  const std::int64_t trial_runs = ways_ * runs_per_trial_;
  const std::int64_t run = runs_++ % (kRunsPerTimedRun * trial_runs);
  if (run == 2 * trial_runs - 1 && fastest() != holder_) runs_ = 0;
  if (run >= trial_runs) return {fastest(), false};
  if (run == 0) {
    holder_ = fastest();
    for (auto& shortest : shortest_nanoseconds_) shortest = 0;
  }
  return {static_cast<int>((holder_ + run / runs_per_trial_) % ways_), true};
}

void Trials::note(int way, std::chrono::nanoseconds time) {
  const std::int64_t known = shortest_nanoseconds_[way];
  if (known == 0 || time.count() < known) {
    shortest_nanoseconds_[way] = std::max<std::int64_t>(time.count(), 1);
  }
}

int Trials::fastest() const {
  int best = holder_;
  std::int64_t to_beat = shortest_nanoseconds_[best] * (100 - kClearGainPercent) / 100;
  for (int way = 0; way < ways_; ++way) {
    const std::int64_t time = shortest_nanoseconds_[way];
    if (time == 0 || time >= to_beat) continue;
    best = way;
    to_beat = time;
  }
  return best;
}

std::unique_ptr<Trials> trials_for(std::int64_t ways, std::int64_t bytes) {
  if (ways == 1) return nullptr;
  const std::int64_t runs = std::clamp(kBytesPerTrial / bytes, kMinRunsPerTrial, kMaxRunsPerTrial);
  return std::make_unique<Trials>(static_cast<int>(ways), runs);
}

}  // namespace restride::cpu

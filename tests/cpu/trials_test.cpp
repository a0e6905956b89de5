#include "cpu/run/trials.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "cpu/tuning.h"

namespace restride::test {
namespace {

constexpr int kRunsPerTrial = 3;

/// The ways that so many runs take, if way i takes `nanoseconds[i]`.
std::vector<int> ways_of_runs(cpu::Trials& trials, const std::vector<int>& nanoseconds, int runs) {
  std::vector<int> ways;
  for (int i = 0; i < runs; ++i) {
    const cpu::Trials::Run run = trials.next();
    if (run.is_timed) trials.note(run.way, std::chrono::nanoseconds(nanoseconds[run.way]));
    ways.push_back(run.way);
  }
  return ways;
}

TEST(Trials, TryEachWayAndKeepTheFastest) {
  cpu::Trials trials(3, kRunsPerTrial);
  EXPECT_EQ(ways_of_runs(trials, {900, 500, 700}, 12),
            (std::vector<int>{0, 0, 0, 1, 1, 1, 2, 2, 2, 1, 1, 1}));
}

TEST(Trials, KeepTheirWayUnlessARivalIsClearlyFaster) {
  cpu::Trials trials(2, kRunsPerTrial);
  EXPECT_EQ(ways_of_runs(trials, {1000, 990}, 20).back(), 0);
}

TEST(Trials, CountOnlyTheShortestRunOfEach) {
  cpu::Trials trials(2, kRunsPerTrial);
  ways_of_runs(trials, {9000, 0}, 1);
  EXPECT_EQ(ways_of_runs(trials, {500, 700}, 20).back(), 0);
}

TEST(Trials, BeginAgainAndFollowAChange) {
  constexpr int kRunsPerCycle = 2 * kRunsPerTrial * cpu::kRunsPerTimedRun;
  cpu::Trials trials(2, kRunsPerTrial);
  const std::vector<int> ways = ways_of_runs(trials, {500, 900}, kRunsPerCycle);
  EXPECT_EQ(std::count(ways.begin(), ways.end(), 1), kRunsPerTrial);
  EXPECT_EQ(ways_of_runs(trials, {800, 600}, 8), (std::vector<int>{0, 0, 0, 1, 1, 1, 1, 1}));
}

TEST(Trials, SoonGiveTheLoserASecondChance) {
  cpu::Trials trials(2, kRunsPerTrial);
  EXPECT_EQ(ways_of_runs(trials, {900, 500}, 4 * kRunsPerTrial).back(), 1);
  EXPECT_EQ(ways_of_runs(trials, {300, 500}, 8), (std::vector<int>{1, 1, 1, 0, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace restride::test

#include <algorithm>
#include <mutex>

#include "api/plan_state.h"
#include "cpu/blocking/divide.h"
#include "helpers.h"
#include "runtime/machine.h"
#include "runtime/threads.h"
#include "support/random_case.h"

// Schedules of large plans, which are made but not run.

namespace restride::test {
namespace {

cpu::Schedule schedule_of(const Plan& plan) {
  const plan::Program& program = detail::PlanState::of(plan).program;
  return cpu::divide(program, program.passes.back());
}

std::vector<Plan> large_plans() {
  const Value grid(Layout(DType::kFloat32, {3, 100, 101, 102}));
  const Value flat(Layout(DType::kUInt8, {1 << 23}));
  std::vector<Value> uneven = {flat};
  for (int i = 1; i < 1000; ++i) uneven.emplace_back(Layout(DType::kUInt8, {i}));
  return {Plan({grid}, {pad(grid, {{2, 2}}, PadMode::kWrap)}),
          Plan({grid}, {transpose(grid, {3, 1, 0, 2})}), Plan({grid}, split(grid, 3, 3)),
          Plan({flat}, {astype(flat, DType::kFloat32)}), Plan(uneven, {concat(uneven)})};
}

// A task ends at most one block after its share does.
TEST(Schedule, BlocksAreFineEnoughFor64Threads) {
  for (const Plan& plan : large_plans()) {
    const cpu::Schedule schedule = schedule_of(plan);
    for (const cpu::Group& group : schedule.groups) {
      EXPECT_LE(group.block_cost, schedule.cost() / 64 / 2) << plan.describe();
    }
  }
}

TEST(Schedule, DoesNotGrowWithTheData) {
  const auto moves = [](std::int64_t side) {
    const Value x(Layout(DType::kFloat32, {side, side, side}));
    return schedule_of(Plan({x}, {transpose(pad(x, {{3, 3}}, PadMode::kReflect), {2, 0, 1})}))
        .moves.size();
  };
  EXPECT_LT(moves(100'001), 200U);
}

TEST(Schedule, APadsPiecesCountTheirSourceOnce) {
  // Together, the input and the output take half of the cache.
  const Value x(Layout(DType::kUInt8, {runtime::last_level_cache_bytes() / 4 / 40, 40}));
  EXPECT_FALSE(schedule_of(Plan({x}, {pad(x, {{0, 0}, {2, 2}}, PadMode::kWrap)})).streams);
  EXPECT_TRUE(schedule_of(Plan({x}, {tile(x, {1, 3})})).streams);
}

void expect_little_scratch(const Plan& plan) {
  const cpu::Schedule schedule = schedule_of(plan);
  EXPECT_LE(schedule.scratch_bytes + schedule.staging_bytes, 240 << 10) << plan.describe();
}

TEST(KernelSchedule, TilesOfManyPartsNeedLittleScratch) {
  std::vector<Value> inputs;
  std::vector<Value> pairs;
  for (int i = 0; i < 64; ++i) {
    inputs.emplace_back(Layout(DType::kUInt8, {80, 3, 256}, {1, 80, 240}));
    if (i % 2 == 1) pairs.push_back(stack({inputs[i - 1], inputs[i]}, -1));
  }
  expect_little_scratch(Plan(inputs, {concat(pairs, 2)}));
  expect_little_scratch(Plan(inputs, {astype(concat(pairs, 2), DType::kBool)}));
}

TEST(KernelSchedule, PaddedMatricesNeedLittleScratch) {
  for (std::int64_t rows = 2; rows < 16; ++rows) {
    const std::int64_t columns = 40900 / rows;
    const Value x(Layout(DType::kUInt8, {rows, columns}));
    const Layout gapped(DType::kUInt8, {columns, rows}, {rows + 3, 1});
    expect_little_scratch(Plan({x}, {transpose(x, {1, 0})}, {.output_layouts = {gapped}}));
  }
}

TEST(KernelSchedule, RandomPlansNeedLittleScratch) {
  for (const std::uint64_t seed : seeds(60)) {
    expect_little_scratch(make_plan(
        random_case(seed, {.max_operators = 3, .max_bytes = 200 << 10, .large_percent = 100})));
  }
}

}  // namespace
}  // namespace restride::test

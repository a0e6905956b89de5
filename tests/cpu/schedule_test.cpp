#include <algorithm>
#include <cmath>

#include "api/front_end.h"
#include "cpu/blocking/streaming.h"
#include "cpu/blocking/sums.h"
#include "cpu/kernel_set.h"
#include "cpu/schedules.h"
#include "cpu/tuning.h"
#include "runtime/machine.h"
#include "support/random_case.h"

// Schedules of large plans. Most are made but not run.

namespace restride::test {
namespace {

using cpu::Stores;

constexpr Stores kAllStores[] = {Stores::kCached, Stores::kPrefetched, Stores::kStreamedRows,
                                 Stores::kStreamedSquares};

std::vector<Stores> ways_of(const Plan& plan) {
  const auto ways = cpu::store_options(program_of(plan), program_of(plan).passes.back()).ways;
  return {ways.begin(), ways.end()};
}

std::int64_t own_cache_bytes() {
  return std::min(runtime::last_level_cache_bytes(), cpu::kMaxOwnCacheBytes);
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
    const cpu::Schedule schedule = schedule_of(plan, ways_of(plan)[0]);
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
  const Value x(Layout(DType::kUInt8, {own_cache_bytes() / 4 / 40, 40}));
  EXPECT_EQ(ways_of(Plan({x}, {pad(x, {{0, 0}, {2, 2}}, PadMode::kWrap)}))[0], Stores::kCached);
  EXPECT_EQ(ways_of(Plan({x}, {tile(x, {1, 3})}))[0], Stores::kStreamedRows);
}

TEST(Schedule, OnlyPassesNearTheSizeOfTheCacheTryBothOrdinaryAndStreamingStores) {
  // The input and the output together take so many bytes.
  const auto matrix = [](std::int64_t bytes) {
    return Value(Layout(DType::kFloat32, {bytes / 2 / 1024, 256}));
  };
  const auto of_neg = [&](const Value& x) { return ways_of(Plan({x}, {neg(x)})); };
  const std::int64_t own = own_cache_bytes();
  EXPECT_EQ(of_neg(matrix(own / 10)), std::vector{Stores::kCached});
  EXPECT_EQ(of_neg(matrix(own * 2 / 5)),
            (std::vector{Stores::kCached, Stores::kStreamedRows, Stores::kPrefetched}));
  EXPECT_EQ(of_neg(matrix(own)),
            (std::vector{Stores::kStreamedRows, Stores::kPrefetched, Stores::kCached}));
  const Value near = matrix(own * 2 / 5);
  EXPECT_EQ(ways_of(Plan({near}, {transpose(near, {1, 0})})),
            (std::vector{Stores::kCached, Stores::kStreamedRows, Stores::kStreamedSquares}));
  const Value x = matrix(3 * runtime::last_level_cache_bytes());
  EXPECT_EQ(of_neg(x), std::vector{Stores::kStreamedRows});
  EXPECT_EQ(ways_of(Plan({x}, {transpose(x, {1, 0})})),
            (std::vector{Stores::kStreamedRows, Stores::kStreamedSquares}));
}

TEST(Schedule, LongRowsAreStreamedFromRegisters) {
  const Value x(Layout(DType::kFloat32, {4096, 1024}));
  const Plan plan({x}, {slice(x, {Range{0, 1000}}, {1})});
  const cpu::Schedule schedule = schedule_of(plan, Stores::kStreamedRows);
  ASSERT_FALSE(schedule.moves.empty());
  for (const cpu::Move& move : schedule.moves) {
    EXPECT_EQ(move.kernel, cpu::kernels().streamed_rows(cpu::RowsVariant::kCopy));
  }
  EXPECT_EQ(schedule.staging_bytes, 0);
}

TEST(Schedule, ShortRowsAreStagedWhileLaterOnesArePrefetched) {
  const Value x(Layout(DType::kFloat32, {100'000, 32}));
  const Plan plan({x}, {slice(x, {Range{0, 25}}, {1})});
  const cpu::Schedule schedule = schedule_of(plan, Stores::kStreamedRows);
  ASSERT_EQ(schedule.groups.size(), 1U);
  EXPECT_GT(schedule.groups[0].full.staged_bytes, 0);
  EXPECT_GT(schedule.groups[0].prefetches.count, 0U);
}

/// Whether the first move of `y` prefetches its destination. Its kernel must be of that family.
bool prefetches_dst(const Value& x, const Value& y, cpu::KernelFamily family,
                    Stores stores = Stores::kPrefetched) {
  const Plan plan({x}, {y});
  const cpu::Schedule schedule = schedule_of(plan, stores);
  EXPECT_EQ(families_of(schedule) & ~cpu::kStreamed, family) << plan.describe();
  const cpu::Move& move = schedule.moves.at(schedule.groups.at(0).full.moves.first);
  if (move.shuffle == nullptr) return move.box.dst_ahead != 0;
  const auto* table = static_cast<const cpu::ShuffleTable*>(move.shuffle->table.get());
  return table->prefetched_rounds_ahead != 0;
}

TEST(Schedule, RowsShufflesAndUnzipsPrefetchOnlyWhenAsked) {
  const Value x(Layout(DType::kUInt8, {2000, 640, 3}));
  for (const Stores stores : {Stores::kCached, Stores::kPrefetched, Stores::kStreamedRows}) {
    const bool expected = stores == Stores::kPrefetched;
    EXPECT_EQ(prefetches_dst(x, slice(x, {Range{0, 600}}, {1}), cpu::kRows, stores), expected);
    if (!has_wide_vectors()) continue;
    EXPECT_EQ(prefetches_dst(x, flip(x, {1}), cpu::kShuffle, stores), expected);
    EXPECT_EQ(prefetches_dst(x, transpose(x, {2, 0, 1}), cpu::kUnzip, stores), expected);
  }
}

TEST(Schedule, StoresThatJumpFarAreNotPrefetched) {
  const Value row(Layout(DType::kFloat32, {1 << 20}));
  EXPECT_FALSE(prefetches_dst(row, tile(row, {2}), cpu::kRows));
  if (!has_wide_vectors()) return;
  const Value x(Layout(DType::kInt32, {20, 8, 357, 31}));
  const Value tiled = transpose(slice(x, {Range{0, 31, 2}}, {3}), {2, 1, 0, 3});
  EXPECT_FALSE(prefetches_dst(x, tiled, cpu::kShuffle));
}

// The vector kernel transposes squares if its rows are dense terms of neighbouring totals.
TEST(Schedule, TheGradientOfATiledColumnSumsDenseRowsInVectors) {
  const Value x(Layout(DType::kFloat32, {4096, 1}));
  const Value y = tile(x, {1, 100});
  const Plan plan =
      front_end::Derivative("test", {x}, {y}, {0}).backward({Layout(y.dtype(), y.shape())});
  const cpu::SumSchedule sum = cpu::schedule_sum(program_of(plan).passes.back().targets.at(0));
  ASSERT_EQ(sum.addends.size(), 1U);
  const cpu::SumTerm& term = sum.addends[0].term;
  EXPECT_EQ(term.kernel, cpu::kernels().sum(cpu::CellType::kFloat32, cpu::CellType::kFloat32,
                                            cpu::SumMode::kAdd));
  ASSERT_EQ(term.order.size(), 2U);
  EXPECT_EQ(term.order[0].loop.dst_step, 4);
  EXPECT_EQ(term.order[1].loop.dst_step, 0);
  EXPECT_EQ(term.order[1].loop.src_step, 4);
}

TEST(Schedule, EveryRunOfAPlanThatTriesSeveralWaysIsRight) {
  const std::int64_t side =
      round_up(static_cast<std::int64_t>(std::sqrt(own_cache_bytes() / 20)), 16);
  const Layout layout(DType::kInt32, {side, side});
  const Value x(layout);
  const Plan plan({x}, {transpose(x, {1, 0})});
  ASSERT_EQ(ways_of(plan).size(), 3U);
  std::vector<std::int32_t> input(side * side);
  std::vector<std::int32_t> expected(side * side);
  for (std::int32_t i = 0; i < side * side; ++i)
    input[i] = expected[i % side * side + i / side] = i;
  // Every other output starts inside a cache line, which one of the ways cannot take.
  const GuardedBuffer outputs[] = {GuardedBuffer(4 * side * side, {false}),
                                   GuardedBuffer(4 * side * side, {false, 16})};
  for (int run = 0; run < 3 * cpu::kMaxRunsPerTrial + 2; ++run) {
    std::byte* const output = outputs[run % 2].data();
    std::memset(output, 0, 4 * side * side);
    plan.run({{input.data(), layout}}, {{output, layout}});
    ASSERT_EQ(std::memcmp(output, expected.data(), 4 * side * side), 0) << "run " << run;
  }
}

TEST(Schedule, InPlaceTheMiddleOfAGridHasGroupsOfItsOwn) {
  const Layout padded(DType::kFloat32, {34, 34, 34});
  const Value x(Layout(DType::kFloat32, {32, 32, 32}, padded.strides));
  const Plan plan({x}, {pad(x, {{1, 1}}, PadMode::kWrap)});
  const plan::Pass& pass = program_of(plan).passes[0];
  ASSERT_TRUE(cpu::has_large_piece_that_may_stay(pass));
  const cpu::Schedule schedule = cpu::divide_for_runs_in_place(program_of(plan), pass);
  ASSERT_EQ(schedule.groups.size(), 2U);
  EXPECT_EQ(schedule.groups[0].full.moves.count, 1U);
  EXPECT_EQ(schedule.groups[1].blocks, 1);
}

/// The moves of the schedule's first block.
std::span<const cpu::Move> first_block(const cpu::Schedule& schedule) {
  return cpu::entries_of(schedule.moves, schedule.groups.at(0).full.moves);
}

bool passes_through_scratch(const Plan& plan) { return schedule_of(plan).scratch_bytes > 0; }

TEST(Schedule, ALargeTransposeIsCutAlongBothAxes) {
  const Value x(Layout(DType::kFloat32, {3000, 3000}));
  const cpu::Schedule schedule = schedule_of(Plan({x}, {transpose(x)}));
  const cpu::Box& tile = first_block(schedule)[0].box;
  EXPECT_GE(std::min(tile.planes.count, tile.rows.count), 16);
  EXPECT_LE(tile.planes.count * tile.rows.count * 4, cpu::kMaxTileBytes);
}

TEST(Schedule, SplitsThatShareSourceLinesShareTheirBlocks) {
  const Value x(Layout(DType::kUInt8, {4000, 300}));
  const cpu::Schedule schedule = schedule_of(Plan({x}, split_at(x, {100, 200}, 1)));
  EXPECT_EQ(schedule.groups.size(), 1U);
  EXPECT_EQ(first_block(schedule).size(), 3U);
}

TEST(Schedule, SlowRowsAreBuiltOnceAndThenRepeated) {
  const Value x(Layout(DType::kFloat32, {200, 100}));
  EXPECT_FALSE(passes_through_scratch(Plan({x}, {flip(x, 1)})));
  EXPECT_TRUE(passes_through_scratch(Plan({x}, {repeat(flip(x, 1), 3, 0)})));
}

TEST(Schedule, FarCopiesOfOneSourceShareTheirBlocks) {
  const Value x(Layout(DType::kFloat32, {1 << 20}));
  const cpu::Schedule schedule = schedule_of(Plan({x}, {tile(x, 4)}));
  const cpu::Box& box = first_block(schedule)[0].box;
  EXPECT_EQ(box.planes.count * box.rows.count, 4);
}

TEST(Schedule, ManyNarrowInputsAreCollectedAndTransposed) {
  if (!has_wide_vectors()) GTEST_SKIP() << "a vector holds too few cells to gain";
  std::vector<Value> columns;
  columns.reserve(100);
  for (int i = 0; i < 100; ++i) columns.emplace_back(Layout(DType::kFloat32, {5000}));
  const Plan plan(columns, {stack(columns, 1)});
  EXPECT_NE(families_of(schedule_of(plan)) & cpu::kTranspose, 0);
  EXPECT_TRUE(passes_through_scratch(plan));
}

TEST(Schedule, AMatrixWithGapsOnBothSidesIsMadeDenseAndTransposed) {
  const Value x(Layout(DType::kUInt8, {500, 500}, {5000, 9}));
  const Plan plan({x}, {transpose(x)});
  EXPECT_NE(families_of(schedule_of(plan)) & cpu::kTranspose, 0);
  EXPECT_TRUE(passes_through_scratch(plan));
}

TEST(Schedule, GrowsLinearlyWithTheRank) {
  const auto moves = [](std::size_t rank) {
    const Value x(Layout(DType::kFloat32, Dims(rank, 1)));
    return schedule_of(Plan({x}, {pad(x, {{1, 0}})})).moves.size();
  };
  EXPECT_LT(moves(30), 2 * moves(22));
  EXPECT_LT(moves(22), 1000U);
}

void expect_little_scratch(const Plan& plan) {
  for (const Stores stores : kAllStores) {
    const cpu::Schedule schedule = schedule_of(plan, stores);
    EXPECT_LE(schedule.scratch_bytes + schedule.staging_bytes, 240 << 10) << plan.describe();
  }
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

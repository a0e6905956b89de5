// The algebra of pieces, judged by listing the pairs of offsets that they stand for. No data moves.

#include <algorithm>
#include <utility>

#include "graph/resolve.h"
#include "helpers.h"
#include "map/cut.h"
#include "support/random_case.h"

namespace restride::test {
namespace {

using map::Loop;
using map::Piece;
using map::Walk;

/// Destination and source offsets.
using Pairs = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// In the order of the walk.
Pairs pairs_of(const Walk& walk) {
  Ints counts;
  Ints dst_steps;
  Ints src_steps;
  for (const Loop& loop : walk.loops) {
    counts.push_back(loop.count);
    dst_steps.push_back(loop.dst_step);
    src_steps.push_back(loop.src_step);
  }
  Pairs pairs(product(counts));
  for_each_cell(counts, dst_steps,
                [&](auto i, auto offset) { pairs[i].first = walk.dst + offset; });
  for_each_cell(counts, src_steps,
                [&](auto i, auto offset) { pairs[i].second = walk.src + offset; });
  return pairs;
}

Pairs sorted_pairs(const std::vector<Piece>& pieces) {
  Pairs pairs;
  for (const Piece& piece : pieces) {
    for (const auto& pair : pairs_of(piece)) pairs.push_back(pair);
  }
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

bool destinations_rise(const Walk& walk) {
  const Pairs pairs = pairs_of(walk);
  const auto falls = [](const auto& a, const auto& b) { return a.first >= b.first; };
  return std::adjacent_find(pairs.begin(), pairs.end(), falls) == pairs.end();
}

Piece piece_of(const Walk& walk) { return {walk, nullptr, {}}; }

/// Tidy, with loops that nest.
Piece random_piece(Random& random) {
  Walk walk = {random.between(0, 30), random.between(-30, 30), {}};
  std::int64_t reach = 0;
  for (std::int64_t i = random.between(0, 3); i > 0; --i) {
    const Loop loop = {random.between(2, 6), reach + random.pick({1, 1, 2, 3, 8}),
                       random.between(-9, 9)};
    walk.loops.insert(walk.loops.begin(), loop);
    reach += (loop.count - 1) * loop.dst_step;
  }
  map::tidy(walk);
  return piece_of(walk);
}

TEST(Walk, TidyOrdersMergesAndDropsLoops) {
  Walk walk = {11, 0, {{4, -1, 8}, {1, 99, 99}, {3, -4, 32}}};
  map::tidy(walk);
  EXPECT_EQ(walk, (Walk{0, 88, {{12, 1, -8}}}));
}

TEST(Walk, LoopsNestIfEachStepsOverTheRest) {
  EXPECT_TRUE(map::loops_nest({{2, 5, 0}, {3, 2, 0}}));
  EXPECT_FALSE(map::loops_nest({{2, 4, 0}, {3, 2, 0}}));
  EXPECT_FALSE(map::loops_nest({{2, 3, 0}, {3, 2, 0}}));
}

TEST(Walk, RankCountsTheCellsBeforeAnOffset) {
  for (const std::uint64_t seed : seeds(300)) {
    Random random(seed);
    const Piece piece = random_piece(random);
    const Pairs pairs = pairs_of(piece);
    std::int64_t before = 0;
    for (std::int64_t offset = -1; offset <= pairs.back().first + 2; ++offset) {
      ASSERT_EQ(map::rank(piece, offset), before) << "seed " << seed << ", offset " << offset;
      if (before < std::ssize(pairs) && pairs[before].first == offset) ++before;
    }
  }
}

TEST(Walk, RejoinUndoesACut) {
  std::vector<Walk> parts = {{3, 6, {{2, 10, 100}, {2, 1, 2}}}, {0, 0, {{2, 10, 100}, {3, 1, 2}}}};
  map::rejoin(parts, [](const Walk&, const Walk&) { return true; });
  EXPECT_EQ(parts, (std::vector<Walk>{{0, 0, {{2, 10, 100}, {5, 1, 2}}}}));
}

TEST(Align, CutsARunWhereItCarries) {
  std::vector<Piece> pieces = {piece_of({2, 0, {{13, 1, 1}}})};
  ASSERT_TRUE(map::align(pieces, 4, 10));
  std::sort(pieces.begin(), pieces.end(), [](auto& a, auto& b) { return a.dst < b.dst; });
  EXPECT_EQ(std::vector<Walk>(pieces.begin(), pieces.end()),
            (std::vector<Walk>{
                {2, 0, {{3, 4, 4}, {2, 1, 1}}}, {4, 2, {{3, 4, 4}, {2, 1, 1}}}, {14, 12, {}}}));
}

TEST(Align, GivesUpPastItsBudget) {
  std::vector<Piece> pieces = {piece_of({0, 0, {{101, 103, 1}, {103, 1, 101}}})};
  EXPECT_FALSE(map::align(pieces, 101, 50));
}

TEST(Align, KeepsThePairsAndLeavesNoCarry) {
  for (const std::uint64_t seed : seeds(500)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Piece whole = random_piece(random);
    const std::int64_t width = random.log_between(1, 60);
    std::vector<Piece> pieces = {whole};
    ASSERT_TRUE(map::align(pieces, width, 1000));
    ASSERT_EQ(sorted_pairs(pieces), pairs_of(whole));
    for (const Piece& piece : pieces) {
      ASSERT_TRUE(destinations_rise(piece));
      std::int64_t reach = piece.dst % width;
      for (const Loop& loop : piece.loops) {
        if (loop.dst_step % width != 0) reach += (loop.count - 1) * loop.dst_step;
      }
      ASSERT_LT(reach, width);
    }
  }
}

TEST(Clip, KeepsExactlyTheCellsInARange) {
  for (const std::uint64_t seed : seeds(500)) {
    Random random(seed);
    const Piece whole = random_piece(random);
    const std::int64_t extent = random.between(1, 9);
    const std::int64_t inner = random.between(1, 5);
    const map::Axis axis({10'000, extent, inner}, 1);
    const std::int64_t lo = random.between(0, extent - 1);
    const std::int64_t hi = random.between(lo + 1, extent);

    std::vector<Piece> aligned = {whole};
    ASSERT_TRUE(map::align(aligned, axis.period(), 1000) && map::align(aligned, axis.stride, 1000));
    std::vector<Piece> parts;
    for (const Piece& piece : aligned) map::clip(piece, axis, {lo, hi}, parts);

    Pairs expected = pairs_of(whole);
    std::erase_if(expected, [&](const auto& pair) {
      const std::int64_t coordinate = pair.first / inner % extent;
      return coordinate < lo || coordinate >= hi;
    });
    ASSERT_EQ(sorted_pairs(parts), expected) << "seed " << seed;
  }
}

TEST(Map, PiecesNestAndCoverTheResultOnce) {
  for (const std::uint64_t seed : seeds(1000)) {
    const Case test_case = random_case(seed, {.dtypes = {DType::kFloat32}, .max_bytes = 4096});
    SCOPED_TRACE(test_case.description);
    const Operand& result = test_case.outputs.back();
    const std::vector<Piece> pieces = graph::resolve(graph::Order(result.value))[0].pieces;
    Ints writes(result.tensor.cells());
    for (const Piece& piece : pieces) {
      ASSERT_TRUE(destinations_rise(piece));
      for (const auto& pair : pairs_of(piece)) ++writes.at(pair.first);
    }
    ASSERT_EQ(writes, Ints(writes.size(), 1));
  }
}

TEST(Map, EverydayChainsHaveFewPieces) {
  const auto pieces = [](const Value& value) {
    return graph::resolve(graph::Order(value))[0].pieces.size();
  };
  const Value grid(Layout(DType::kFloat32, {56, 56, 96}));
  const std::vector<Value> halves = split(grid, 2, -1);
  EXPECT_EQ(pieces(concat({neg(halves[1]), halves[0]}, -1)), 2U);
  EXPECT_EQ(pieces(transpose(grid, {2, 0, 1})), 1U);
  EXPECT_LE(pieces(pad(grid, {{1, 1}})), 7U);
  EXPECT_LE(pieces(pad(grid, {{2, 2}}, PadMode::kReflect)), 27U);
  EXPECT_LE(pieces(pad(grid, {{56'001, 56'001}, {0, 0}, {0, 0}}, PadMode::kWrap)), 5U);
  const Value windows = reshape(roll(grid, {-3, -3}, {0, 1}), {8, 7, 8, 7, 96});
  EXPECT_LE(pieces(transpose(windows, {0, 2, 1, 3, 4})), 9U);
}

}  // namespace
}  // namespace restride::test

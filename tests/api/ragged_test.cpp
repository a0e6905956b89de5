#include "api/cache.h"
#include "api/direct_join.h"
#include "helpers.h"

namespace restride::test {
namespace {

using front_end::DirectJoin;

/// Whether a join of so many float32 inputs of one layout needs no plan.
bool is_direct(DirectJoin::Kind kind, std::size_t count, const Layout& layout, std::int64_t axis) {
  DirectJoin join(kind, layout.dtype, count, axis);
  for (std::size_t i = 0; i < count; ++i) {
    if (!join.add(&join, layout.shape, layout.strides.data(), 1)) return false;
  }
  return (kind != DirectJoin::Kind::kPadStack || join.pad_to({}, 0)) && join.finish();
}

TEST(PadStack, PadsEachAxisAtItsEnd) {
  const GuardedTensor wide(int64s({1, 2, 3}, {1, 3}));
  const GuardedTensor tall(int64s({4, 5}, {2, 1}));
  const GuardedTensor out(Layout(DType::kInt64, {2, 2, 3}));
  pad_stack({wide.view, tall.view}, -1, out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)),
            (Ints{1, 2, 3, -1, -1, -1, 4, -1, -1, 5, -1, -1}));
  EXPECT_EQ(pad_stack({Value(wide.view.layout), Value(tall.view.layout)}).shape(), (Dims{2, 2, 3}));
}

TEST(PadStack, RefusalsLeaveTheOutputAlone) {
  const GuardedTensor row(int64s({1, 2, 3}));
  const GuardedTensor matrix(iota({1, 3}));
  const GuardedTensor narrow(Layout(DType::kInt64, {1, 2}));
  const GuardedTensor out(Layout(DType::kInt64, {2, 3}));
  EXPECT_EQ(error_of([&] { pad_stack({row.view}, 0, narrow.view); }),
            "value pad_stack: input 0 has shape (3,), but must fit inside shape (2,)");
  EXPECT_EQ(error_of([&] { pad_stack({row.view, matrix.view}, 0, out.view); }),
            "value pad_stack: input 1 has shape (1, 3), but its rank must be 1 to match input 0");
  EXPECT_EQ(error_of([&] { pad_stack({row.view}, 0, out.view); }),
            "value pad_stack: out has shape (2, 3), but must have the result's shape (1, 3)");
  EXPECT_EQ(error_of([&] { pad_stack({row.view, row.view}, 1e30, out.view); }),
            "value pad_stack: the constant is 1e+30, but must fit int64");
  EXPECT_EQ(error_of([&] { pad_stack({}, 0, out.view); }),
            "value pad_stack: there are 0 inputs, but at least one is needed");
  EXPECT_TRUE(narrow.buffer.is_untouched());
  EXPECT_TRUE(out.buffer.is_untouched());
}

TEST(PadStack, AnInputMayLieInTheOutput) {
  const GuardedTensor out(iota({2, 3}));
  const auto* cells = static_cast<const std::int64_t*>(out.view.data);
  pad_stack({{cells + 4, DType::kInt64, {1}}, {cells, DType::kInt64, {2}}}, 9, out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{4, 9, 9, 0, 1, 9}));
}

TEST(DirectJoin, TakesRaggedBatchesAndLeavesToPlansWhatTheyDoBetter) {
  using enum DirectJoin::Kind;
  const ThreadCount threads(2);
  const auto dense = [](const Dims& shape) { return Layout(DType::kFloat32, shape); };
  EXPECT_TRUE(is_direct(kConcat, 2048, dense({1000}), 0));
  EXPECT_TRUE(is_direct(kStack, 2048, dense({16}), 0));
  EXPECT_TRUE(is_direct(kConcat, 2, dense({4, 5}), 1));
  EXPECT_TRUE(is_direct(kPadStack, 32, dense({1000, 80}), 0));

  EXPECT_FALSE(is_direct(kConcat, 2, dense({1 << 20}), 0)) << "one thread for each input";
  EXPECT_FALSE(is_direct(kStack, 3, dense({1000}), 1)) << "rows of one cell";
  EXPECT_FALSE(is_direct(kConcat, 2, {DType::kFloat32, {4}, {8}}, 0)) << "gaps";
}

TEST(Cache, AStreamOfNewKeysSparesUsedEntriesAndEndsOnceKeysComeAgain) {
  front_end::Cache cache({.entries = 256, .bytes = 1 << 20});
  const auto use = [&](std::int64_t key) {
    const bool was_there = cache.find({key}) != nullptr;
    if (!was_there) cache.insert({key}, nullptr, 0);
    return was_there;
  };
  use(-1);
  use(-1);
  for (std::int64_t key = 1000; key < 10000; ++key) use(key);
  EXPECT_TRUE(use(-1));

  int found = 0;
  for (int round = 0; round < 3; ++round) {
    found = 0;
    for (std::int64_t key = 0; key < 100; ++key) found += use(key);
  }
  EXPECT_EQ(found, 100);
}

}  // namespace
}  // namespace restride::test

#include <atomic>
#include <thread>

#include "api/front_end.h"
#include "helpers.h"
#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

Value placeholder(DType dtype, const Dims& shape) { return Value(Layout(dtype, shape)); }

bool mentions(const Plan& plan, const std::string& words) {
  return plan.describe().find(words) != std::string::npos;
}

TEST(Take, OnePlanServesAllIndices) {
  const GuardedTensor x(iota({3, 2}));
  const Value table(x.view.layout);
  const Value indices = placeholder(DType::kInt64, {2});
  const Plan plan({table, indices}, {take(table, indices, 0)});
  EXPECT_EQ(plan.workspace_bytes(), 0);
  const GuardedTensor out(plan.output_layout());
  plan.run({x.view, GuardedTensor(int64s({2, 0})).view}, {out.view});
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{4, 5, 0, 1}));
  plan.run({x.view, GuardedTensor(int64s({-2, -1})).view}, {out.view});
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{2, 3, 4, 5}));
}

TEST(Take, APagedCacheIsGatheredJoinedTransposedAndCastInOnePass) {
  const Value pages = placeholder(DType::kFloat16, {100, 16, 4, 64});
  const Value table = placeholder(DType::kInt32, {2, 5});
  const Value fresh = placeholder(DType::kFloat16, {2, 1, 4, 64});
  const Value tokens = concat({reshape(take(pages, table, 0), {2, 80, 4, 64}), fresh}, 1);
  const Plan plan({pages, table, fresh},
                  {astype(transpose(tokens, {0, 2, 1, 3}), DType::kFloat32)});
  EXPECT_EQ(plan.passes(), 1);
  EXPECT_TRUE(mentions(plan, "indexed by input 1"));
  EXPECT_TRUE(mentions(plan, "gather + convert"));
}

TEST(Take, AnyViewIsReadWhereItLies) {
  const Value x(Layout(DType::kFloat32, {6, 5, 4}, {-4, 200, 24}));
  const Value indices(Layout(DType::kUInt16, {3, 2}, {-2, 100}));
  const Value padded = pad(x, {{0, 0}, {1, 1}, {0, 0}});
  for (const Value& table : {x, reshape(x, {-1}), neg(x), padded}) {
    EXPECT_EQ(Plan({x, indices}, {take(table, indices, 0)}).passes(), 1);
  }
}

TEST(Take, OffsetsThatWouldOverflowGoThroughTheWorkspace) {
  const Value x(Layout(DType::kUInt8, {2, 4}, {std::int64_t{1} << 50, 1}));
  const Value indices = placeholder(DType::kInt64, {1000});
  const Plan plan({x, indices}, {take(x, indices, 1)});
  EXPECT_EQ(plan.passes(), 2);
  EXPECT_LE(plan.workspace_bytes(), 1024);
}

TEST(Take, ABadIndexIsNamedBeforeAnythingIsWritten) {
  const GuardedTensor x(iota({3, 2}));
  const auto error_for = [&](const Tensor& indices) {
    Dims shape = to_dims(indices.shape);
    shape.push_back(2);
    const GuardedTensor out(Layout(DType::kInt64, shape));
    const std::string error =
        error_of([&] { take(x.view, GuardedTensor(indices).view, 0, out.view); });
    return out.buffer.is_untouched() ? error : "out was written";
  };
  EXPECT_EQ(error_for(int64s({0, 1, 3, 4}, {2, 2})),
            "index take: indices[1, 0] is 3, but must be from -3 to 2 for an axis of 3 cells");
  EXPECT_EQ(error_for(tensor_of<std::int8_t>(DType::kInt8, {0, -4})),
            "index take: indices[1] is -4, but must be from -3 to 2 for an axis of 3 cells");
  EXPECT_EQ(error_for(tensor_of<std::int64_t>(DType::kUInt64, {-1})),
            "index take: indices[0] is 18446744073709551615, but must be from 0 to 2 for an axis "
            "of 3 cells");
  for (const std::int64_t index : {kMin, kMax}) {
    for (const std::size_t place : {0, 33333, 99999}) {
      Ints many(100000);
      many[place] = index;
      EXPECT_TRUE(error_for(int64s(many))
                      .starts_with("index take: indices[" + std::to_string(place) + "]"));
    }
  }
}

TEST(Take, IndicesAreCheckedEvenWhereTheirCellsAreDropped) {
  const GuardedTensor x(iota({3}));
  const GuardedTensor indices(int64s({0, 7}));
  const Value table(x.view.layout);
  const Value given(indices.view.layout);
  for (const Value& used : {given, roll(given, {1}, {0})}) {
    const Plan plan({table, given}, {slice(take(table, used, 0), {{0, 1}})});
    const GuardedTensor out(plan.output_layout());
    EXPECT_TRUE(error_of([&] {
                  runner_of(plan)({x.view, indices.view}, {out.view});
                }).starts_with("index take: "));
    EXPECT_TRUE(out.buffer.is_untouched());
  }
  const View no_columns(nullptr, DType::kInt64, {3, 0});
  EXPECT_TRUE(error_of([&] {
                take(no_columns, indices.view, 0, {nullptr, DType::kInt64, {2, 0}});
              }).starts_with("index take: indices[1] is 7"));
}

TEST(Take, IndicesAreCheckedUnderArithmetic) {
  const GuardedTensor x(iota({3}));
  const GuardedTensor indices(int64s({2, 7}));
  const Value table(x.view.layout);
  const Value given(indices.view.layout);
  const Plan plan({table, given}, {take(table, given) + given});
  EXPECT_EQ(plan.passes(), 1);
  const GuardedTensor out(plan.output_layout());
  EXPECT_TRUE(
      error_of([&] { plan.run({x.view, indices.view}, {out.view}); }).starts_with("index "));
  EXPECT_TRUE(out.buffer.is_untouched());
  plan.run({x.view, GuardedTensor(int64s({2, -2})).view}, {out.view});
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{4, -1}));
}

TEST(Take, Refusals) {
  const Value x = placeholder(DType::kFloat32, {3, 2});
  const Value indices = placeholder(DType::kInt64, {2});
  EXPECT_EQ(error_of([&] { take(x, x); }),
            "type take: indices has dtype float32, but must hold integers");
  EXPECT_EQ(error_of([&] { take(x, indices, 2); }),
            "axis take: axis 2 is out of bounds for rank 2");
  EXPECT_EQ(error_of([&] { take(placeholder(DType::kFloat32, {0, 2}), indices, 0); }),
            "index take: indices has shape (2,), but axis 0 of x has no cells to take");
  EXPECT_TRUE(error_of([&] {
                take(placeholder(DType::kFloat4Packed, {4}), indices);
              }).starts_with("type take: x has dtype"));
  EXPECT_EQ(error_of([&] { Plan({x, indices}, {take(x, indices, 0)}, {{Device::kCuda}}); }),
            "value plan: the device is cuda:0, but take runs only on the CPU");
  EXPECT_EQ(error_of([&] { front_end::Derivative("f", {x, indices}, {take(x, indices, 0)}, {0}); }),
            "type take: x needs a gradient, but restride has none for a gather");
}

TEST(Take, TheOutputMayBeTheTableOrTheIndices) {
  const GuardedTensor x(int64s({10, 11, 12, 13}));
  const GuardedTensor indices(int64s({3, 0, 1, 1}));
  take(x.view, indices.view, 0, x.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(x.view)), (Ints{13, 10, 11, 11}));

  // Rows of two cells overwrite indices that are still to be read.
  const GuardedTensor pairs(iota({4, 2}));
  const GuardedTensor both(int64s({3, 2, 1, 0, 0, 0, 0, 0}, {4, 2}));
  take(pairs.view, View(both.view.data, DType::kInt64, {4}), 0, both.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(both.view)), (Ints{6, 7, 4, 5, 2, 3, 0, 1}));
}

// The tables are large enough to be prefetched, and the indices end at a guard page.
TEST(KernelTake, EveryRowLength) {
  Random random(0);
  const Tensor memory = random_tensor(random, DType::kUInt8, {300000});
  const GuardedTensor x(memory);
  for (std::int64_t bytes = 1; bytes < 3000; bytes += bytes < 70 ? 1 : bytes / 5) {
    const std::int64_t rows = memory.cells() / bytes;
    const auto* first = static_cast<const std::byte*>(x.view.data) + memory.cells() % bytes;
    Ints positions = {0, rows - 1};
    while (positions.size() < 50) positions.push_back(random.between(0, rows - 1));
    const Tensor indices =
        reference::astype(int64s(positions), bytes % 2 == 0 ? DType::kInt64 : DType::kInt32);
    const GuardedTensor out(Layout(DType::kUInt8, {50, bytes}));
    take({first, DType::kUInt8, {rows, bytes}}, GuardedTensor(indices).view, 0, out.view);
    std::vector<std::byte> expected;
    for (const std::int64_t row : positions) {
      expected.insert(expected.end(), first + row * bytes, first + (row + 1) * bytes);
    }
    ASSERT_EQ(read(out.view).bytes, expected) << bytes << " bytes";
  }
}

// The race is deliberate, so this is no test for the thread sanitizer.
TEST(Take, IndicesThatChangeDuringARunReadNothingOutsideTheTable) {
  constexpr std::int64_t kCount = 20000;
  const Ints sevens(page_bytes() / 8, 7);
  const GuardedTensor x(int64s(sevens));
  const GuardedTensor indices(int64s(Ints(kCount)));
  const GuardedTensor out(indices.view.layout);
  std::atomic<bool> is_done = false;
  std::thread meddler([&] {
    auto* last = static_cast<volatile std::int64_t*>(indices.view.data) + kCount - 1;
    while (!is_done) {
      for (const std::int64_t bad : {std::ssize(sevens), -std::ssize(sevens) - 1, kMin, kMax}) {
        *last = bad;
        *last = 0;
      }
    }
  });
  int finished = 0;
  for (int run = 0; run < 100000 && finished < 300; ++run) {
    finished += error_of([&] { take(x.view, indices.view, 0, out.view); }) == "no error";
  }
  is_done = true;
  meddler.join();
  take(x.view, indices.view, 0, out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), Ints(kCount, 7));
}

}  // namespace
}  // namespace restride::test

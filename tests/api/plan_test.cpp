#include <atomic>

#include "api/front_end.h"
#include "helpers.h"
#include "support/random_case.h"
#include "support/random_formula.h"
#include "support/reference.h"

namespace {
std::atomic<std::int64_t> allocations = 0;
}

// The linker's --wrap sends this program's calls of `symbol`, and so the library's, through here.
#define COUNT_CALLS(symbol, parameters, arguments)           \
  void* real_##symbol parameters asm("__real_" #symbol);     \
  void* counting_##symbol parameters asm("__wrap_" #symbol); \
  void* counting_##symbol parameters {                       \
    ++allocations;                                           \
    return real_##symbol arguments;                          \
  }

COUNT_CALLS(_Znwm, (std::size_t bytes), (bytes))  // NOLINT: operator new
COUNT_CALLS(_Znam, (std::size_t bytes), (bytes))  // NOLINT: operator new[]
COUNT_CALLS(malloc, (std::size_t bytes), (bytes))
COUNT_CALLS(aligned_alloc, (std::size_t alignment, std::size_t bytes), (alignment, bytes))
COUNT_CALLS(mmap, (void* at, std::size_t bytes, int access, int flags, int file, off_t offset),
            (at, bytes, access, flags, file, offset))

namespace restride::test {
namespace {

Value rotate_half(const Value& x) {
  const std::vector<Value> halves = split(x, 2, -1);
  return concat({neg(halves[1]), halves[0]}, -1);
}

/// Each round multiplies the pieces, since the two sides share no factor.
Value scrambled(Value x, int rounds) {
  const Dims shape = x.shape();
  for (int i = 0; i < rounds; ++i) x = reshape(transpose(x, {1, 0}), shape);
  return x;
}

Tensor scrambled(Tensor x, int rounds) {
  for (int i = 0; i < rounds; ++i) x = reference::reshape(reference::transpose(x, {1, 0}), x.shape);
  return x;
}

TEST(Plan, TellsWhatItWillDo) {
  const Value x(Layout(DType::kFloat16, {6, 8}));
  const Plan plan({x}, {astype(pad(x, {{0, 0}, {1, 1}}), DType::kFloat32), rotate_half(x)});
  EXPECT_EQ(plan.output_count(), 2U);
  EXPECT_EQ(plan.output_layout(0), Layout(DType::kFloat32, {6, 10}));
  EXPECT_EQ(plan.output_layout(1), Layout(DType::kFloat16, {6, 8}));
  EXPECT_EQ(plan.passes(), 1);
  EXPECT_EQ(plan.workspace_bytes(), 0);
  EXPECT_EQ(plan.bytes_read(), 2 * 48 * 2);
  EXPECT_EQ(plan.bytes_written(), 60 * 4 + 48 * 2);
  EXPECT_NE(plan.describe().find("neg"), std::string::npos) << plan.describe();
}

TEST(Plan, EverydayChainsTakeOnePass) {
  const auto one_pass = [](const Value& x, const Value& result) {
    const Plan plan({x}, {result});
    return plan.passes() == 1 && plan.workspace_bytes() == 0;
  };
  const Value heads(Layout(DType::kBFloat16, {4, 32, 512, 128}));
  EXPECT_TRUE(one_pass(heads, rotate_half(heads)));
  const Value even = slice(heads, {{0, {}, 2}}, {-1});
  const Value odd = slice(heads, {{1, {}, 2}}, {-1});
  EXPECT_TRUE(one_pass(heads, reshape(stack({neg(odd), even}, -1), heads.shape())));
  EXPECT_TRUE(one_pass(heads, pad(heads, {{2, 2}}, PadMode::kReflect)));
  EXPECT_TRUE(one_pass(heads, pad(heads, {{0, 0}, {0, 0}, {0, 0}, {128'001, 7}}, PadMode::kWrap)));

  const Value image(Layout(DType::kUInt8, {8, 56, 56, 96}));
  const Value windows = reshape(roll(image, {-3, -3}, {1, 2}), {8, 8, 7, 8, 7, 96});
  EXPECT_TRUE(one_pass(image, transpose(windows, {0, 1, 3, 2, 4, 5})));
  EXPECT_TRUE(
      one_pass(image, pad(astype(transpose(image, {0, 3, 1, 2}), DType::kFloat32), {{1, 1}})));
}

TEST(Plan, PastThePieceBudgetItUsesAWorkspace) {
  const Tensor cells = iota({307, 311});
  const GuardedTensor input(cells);
  const Value x(input.view.layout);
  const Plan plan({x}, {scrambled(x, 4)});
  EXPECT_GT(plan.passes(), 1);
  ASSERT_GE(plan.workspace_bytes(), std::ssize(cells.bytes));

  const GuardedTensor out(plan.output_layout());
  const GuardedBuffer workspace(plan.workspace_bytes());
  const std::int64_t too_few = plan.workspace_bytes() - 1;
  EXPECT_EQ(error_of([&] { plan.run({input.view}, {out.view}, {workspace.data(), too_few}); }),
            "value plan: the workspace has " + std::to_string(too_few) +
                " bytes, but the plan needs " + std::to_string(too_few + 1));
  EXPECT_TRUE(out.buffer.is_untouched());

  plan.run({input.view}, {out.view}, {workspace.data(), plan.workspace_bytes()});
  EXPECT_EQ(difference(scrambled(cells, 4), read(out.view)), "");
}

TEST(Plan, ALongChainOfSimpleStepsStaysSmall) {
  const auto chain = [](Value x) {
    for (int i = 0; i < 10'001; ++i) x = flip(roll(flip(x, {0}), {-1}, {0}), {0});
    return x;
  };
  const Value x(Layout(DType::kInt64, {100}));
  EXPECT_EQ(Plan({x}, {chain(x)}).passes(), 1);
  EXPECT_EQ(difference(reference::roll(iota({100}), {1}, {0}), evaluate(iota({100}), chain)), "");
}

TEST(Plan, DoublingAChainDoesNotDoubleThePlan) {
  const auto chain = [](Value x) {
    for (int i = 0; i < 40; ++i) x = concat({x, neg(flip(x, {0}))});
    return x;
  };
  const Value x(Layout(DType::kInt8, {2}));
  EXPECT_EQ(Plan({x}, {chain(x)}).output_layout().shape[0], std::int64_t{2} << 40);
}

TEST(Plan, RunAllocatesNothing) {
  const std::int64_t at_first = allocations;
  for (const std::uint64_t seed : seeds(300)) {
    const Case test_case =
        seed % 4 == 0 ? random_formula(seed) : random_case(seed, {.large_percent = 2});
    const Plan plan = make_plan(test_case);
    const GuardedBuffer workspace(plan.workspace_bytes());
    std::int64_t during_run = -1;
    const Runner counted = [&](Span<View> inputs, Span<MutableView> outputs) {
      const std::int64_t before = allocations;
      plan.run(inputs, outputs, {workspace.data(), plan.workspace_bytes()});
      during_run = allocations - before;
    };
    ASSERT_EQ(check(test_case, counted), "") << test_case.description;
    ASSERT_EQ(during_run, 0) << test_case.description;
  }
  EXPECT_GT(allocations, at_first) << "the counter is not linked in";
}

TEST(Plan, RunAllocatesNothingInPlace) {
  const GuardedTensor grid(Layout(DType::kUInt8, Dims(7, 4)));
  View interior = grid.view;
  interior.layout.shape = Dims(7, 3);
  const Value x(interior.layout);
  const Plan plan({x}, {pad(x, {{0, 1}}, PadMode::kWrap)});
  const std::int64_t before = allocations;
  plan.run({&interior, 1}, {&grid.view, 1});
  EXPECT_EQ(allocations, before);
}

TEST(Plan, RunAllocatesNothingForMutableInputs) {
  const GuardedTensor input(iota({2}));
  const std::vector<MutableView> inputs(40, input.view);
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const MutableView& view : inputs) values.emplace_back(view.layout);
  const Plan plan(values, concat(values));
  const GuardedTensor output(plan.output_layout());
  const std::int64_t before = allocations;
  plan.run(inputs, output.view);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(difference(reference::tile(iota({2}), {40}), read(output.view)), "");
}

TEST(Cache, KeysThatComeOnceDoNotPushOutThoseThatComeAgain) {
  front_end::Cache cache({.entries = 8, .bytes = 1 << 20});
  const auto insert = [&](std::int64_t key, std::size_t bytes = 0) {
    cache.insert({key}, std::make_shared<std::int64_t>(key), bytes);
  };
  for (std::int64_t key = 0; key < 4; ++key) {
    insert(key);
    EXPECT_EQ(*std::static_pointer_cast<std::int64_t>(*cache.find({key})), key);
  }
  for (std::int64_t key = 100; key < 200; ++key) insert(key);
  EXPECT_EQ(cache.size(), 8U);
  for (const std::int64_t key : {0, 1, 2, 3, 199}) EXPECT_NE(cache.find({key}), nullptr);
  EXPECT_EQ(cache.find({100}), nullptr);

  for (std::int64_t key = 200; key < 210; ++key) insert(key, 1 << 20);
  EXPECT_EQ(cache.find({208}), nullptr);
  EXPECT_NE(cache.find({209}), nullptr);
}

/// Each row of a matrix, rolled by its own number.
Value sheared(const Value& x) {
  std::vector<Value> rows = split(x, x.shape()[0]);
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = roll(rows[i], {i}, {1});
  return concat(rows);
}

TEST(Plan, TakesAnotherPassWhereSlicesWouldMultiplyThePieces) {
  constexpr std::int64_t kSide = 300;
  const auto chain = [](const Value& x) { return sheared(transpose(sheared(x), {1, 0})); };
  const Value x(Layout(DType::kInt64, {kSide, kSide}));
  EXPECT_GT(Plan({x}, {chain(x)}).passes(), 1);

  const Ints cells = cells_of<std::int64_t>(evaluate(iota({kSide, kSide}), chain));
  for (std::int64_t i = 0; i < kSide * kSide; ++i) {
    const std::int64_t row = (i % kSide - i / kSide + kSide) % kSide;
    ASSERT_EQ(cells[i], row * kSide + (i / kSide - row + kSide) % kSide);
  }
}

TEST(Plan, SlicesOfAStackOfManyInputsTakeOnePass) {
  for (const std::int64_t axis : {0, 1}) {
    std::vector<Value> inputs;
    inputs.reserve(4000);
    for (int i = 0; i < 4000; ++i) inputs.emplace_back(Layout(DType::kFloat32, {3}));
    std::vector<Value> parts = split(stack(inputs, axis), 4000, axis);
    for (Value& part : parts) part = flip(part, {1 - axis});
    EXPECT_EQ(Plan(inputs, {concat(parts, axis)}).passes(), 1);
  }
}

TEST(Plan, LaterPassesReuseTheWorkspace) {
  const Value x(Layout(DType::kInt64, {1024}));
  Value y = x;
  for (int i = 0; i < 7 * 20; ++i) y = astype(astype(y, DType::kFloat64), DType::kInt64);
  const Plan plan({x}, {y});
  EXPECT_EQ(plan.passes(), 40);
  EXPECT_LT(plan.workspace_bytes(), 3 * 1024 * 8);
}

}  // namespace
}  // namespace restride::test

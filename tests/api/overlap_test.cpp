#include <algorithm>

#include "helpers.h"
#include "support/random_case.h"
#include "support/reference.h"

namespace restride::test {
namespace {

/// The part of `whole` that has `shape` and starts at `first`.
MutableView window(const MutableView& whole, const Ints& first, const Ints& shape) {
  MutableView part = whole;
  part.layout.shape = to_dims(shape);
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    part.data = static_cast<std::byte*>(part.data) + first[axis] * whole.layout.strides[axis];
  }
  return part;
}

TEST(Overlap, InputsAreReadFirst) {
  const GuardedTensor b(iota({4}));
  concat({window(b.view, {2}, {2}), window(b.view, {0}, {2})}, 0, b.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(b.view)), (Ints{2, 3, 0, 1}));
}

TEST(Overlap, StartsAreReadFirst) {
  const GuardedTensor x(iota({4, 3}));
  const GuardedTensor out(int64s({1, 1, 0, 0}, {2, 2}));
  dynamic_slice(x.view, View(out.view.data, DType::kInt64, {2}), out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{4, 5, 7, 8}));
}

TEST(Overlap, APlanRefusesWhatNeedsATemporary) {
  const GuardedTensor b(iota({4}));
  const Value x(b.view.layout);
  const Plan plan({x}, {flip(x, {0})});
  EXPECT_EQ(error_of([&] { plan.run({b.view}, {b.view}); }),
            "value plan: an output overlaps an input that does not lie in its place, but only the "
            "one-shot calls can make the temporary that this needs");
  EXPECT_EQ(difference(iota({4}), read(b.view)), "");
}

TEST(Overlap, OtherColumnsOfTheSameArrayAreNoOverlap) {
  const GuardedTensor b(iota({2, 4}));
  const MutableView left = window(b.view, {0, 0}, {2, 2});
  const MutableView right = window(b.view, {0, 2}, {2, 2});
  const Value x(left.layout);
  Plan({x}, {neg(x)}, {.output_layouts = {right.layout}}).run({left}, {right});
  EXPECT_EQ(cells_of<std::int64_t>(read(b.view)), (Ints{0, 1, 0, -1, 4, 5, -4, -5}));
}

// Comparing each part's source with each output would take minutes.
TEST(Overlap, AnInputBetweenManyOutputs) {
  constexpr std::int64_t kParts = 100'000;
  const GuardedTensor b(iota({2 * kParts}));
  std::vector<MutableView> parts;
  Ints expected = cells_of<std::int64_t>(read(b.view));
  for (std::int64_t i = 0; i < kParts; ++i) {
    const std::int64_t place = i < kParts / 2 ? i : kParts + i;
    parts.push_back(window(b.view, {place}, {1}));
    expected[place] = kParts / 2 + i;
  }
  split(window(b.view, {kParts / 2}, {kParts}), 0, parts);
  EXPECT_EQ(cells_of<std::int64_t>(read(b.view)), expected);
}

// Moves the first input, as it is, to a random place in or around the first output.
TEST(KernelOverlap, RandomOperators) {
  for (const std::uint64_t seed : seeds(400)) {
    const Case test_case = random_case(seed, {.max_operators = 1, .large_percent = 1});
    const Operand& input = test_case.inputs[0];
    const Extent from = extent_of(input.layout);
    const Extent to = extent_of(test_case.outputs[0].layout);
    Random random(seed);
    const std::int64_t shift =
        random.percent(30) ? to.origin - from.origin : random.between(-from.bytes, to.bytes);
    const Runner overlapped = [&](Span<View> inputs, Span<MutableView> outputs) {
      const GuardedBuffer shared(2 * from.bytes + to.bytes);
      const MutableView x(shared.data() + from.bytes + shift + from.origin, input.layout);
      write(input.tensor, x);
      std::vector<View> moved_inputs(inputs.begin(), inputs.end());
      std::vector<MutableView> moved_outputs(outputs.begin(), outputs.end());
      moved_inputs[0] = x;
      moved_outputs[0].data = shared.data() + from.bytes + to.origin;
      test_case.one_shot(moved_inputs, moved_outputs);
      write(read(moved_outputs[0]), outputs[0]);
    };
    ASSERT_EQ(check(test_case, overlapped), "") << test_case.description << "shift " << shift;
  }
}

// These go through Plan::run, which could not make a temporary.

TEST(KernelInPlace, RandomPads) {
  for (const std::uint64_t seed : seeds(300)) {
    Random random(seed);
    const DType dtype = random.pick<DType>(
        {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::opaque(3)});
    const auto mode = static_cast<PadMode>(random.between(0, 4));
    const std::int64_t rank = random.between(1, 4);
    const Ints shape = random_shape(random, rank, random.log_between(1, 20000));
    std::vector<PadWidth> widths;
    Ints first;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      widths.push_back({random.between(0, 2), random.between(0, rank > 2 ? 2 : 7)});
      first.push_back(widths.back().before);
    }
    const Tensor cells = random_tensor(random, dtype, shape);
    const Tensor expected = reference::pad(cells, widths, mode);
    const GuardedTensor grid(random_layout(random, dtype, expected.shape, {.overlapping = false}));
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + to_string(grid.view.layout));
    const MutableView interior = window(grid.view, first, shape);
    write(cells, interior);

    const Value x(interior.layout);
    const Plan plan({x}, {pad(x, widths, mode)}, {.output_layouts = {grid.view.layout}});
    ASSERT_NO_THROW(plan.run({interior}, {grid.view}));
    ASSERT_EQ(difference(expected, read(grid.view)), "");
    ASSERT_TRUE(grid.buffer.is_untouched_around(grid.view));
  }
}

TEST(KernelInPlace, NegAndCastsOfTheSameWidth) {
  Random random(0);
  for (const std::int64_t cells : {1, 3, 7, 8, 9, 31, 67, 1000, 300'001}) {
    const Tensor before = random_tensor(random, DType::kFloat32, {cells});
    const GuardedTensor b(before);
    const Value x(b.view.layout);
    Plan({x}, {neg(x)}).run({b.view}, {b.view});
    EXPECT_EQ(difference(reference::neg(before), read(b.view)), "") << cells;

    const MutableView integers(b.view.data, DType::kInt32, {cells});
    Plan({x}, {astype(x, DType::kInt32)}).run({b.view}, {integers});
    EXPECT_EQ(difference(reference::astype(reference::neg(before), DType::kInt32), read(integers)),
              "")
        << cells;
  }
}

// In the next two, a write to the cells that are in place already would fault.

TEST(KernelInPlace, APadWritesOnlyGhostCells) {
  const std::int64_t columns = 3 * page_bytes() / 8;
  const Tensor cells = iota({30, columns});
  for (const PadMode mode : {PadMode::kConstant, PadMode::kReflect, PadMode::kWrap}) {
    GuardedTensor grid(Layout(DType::kInt64, {32, columns + 2}));
    const MutableView interior = window(grid.view, {1, 1}, cells.shape);
    write(cells, interior);
    for (std::int64_t row = 1; row <= 30; ++row) {
      grid.buffer.protect(row * grid.view.layout.strides[0] + 8, 8 * columns);
    }
    pad(interior, {{1, 1}}, mode, grid.view);
    EXPECT_EQ(difference(reference::pad(cells, {{1, 1}}, mode), read(grid.view)), "");
  }
}

TEST(KernelInPlace, AppendingWritesOnlyTheNewRows) {
  const Tensor old_rows = iota({1000, 64});
  const Tensor new_row = reference::neg(iota({1, 64}));
  GuardedTensor cache(Layout(DType::kInt64, {1001, 64}));
  const MutableView filled = window(cache.view, {0, 0}, old_rows.shape);
  write(old_rows, filled);
  cache.buffer.protect(0, std::ssize(old_rows.bytes));
  concat({filled, GuardedTensor(new_row).view}, 0, cache.view);
  EXPECT_EQ(difference(reference::concat({old_rows, new_row}, 0, DType::kInt64), read(cache.view)),
            "");
}

}  // namespace
}  // namespace restride::test

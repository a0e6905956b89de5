// The Ascend back end at the chips' real limits, and its API. The kernel runs on the model.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <fstream>

#include "ascend/backend.h"
#include "ascend/on_model.h"
#include "helpers.h"
#include "plan/program.h"
#include "support/random_tensor.h"

namespace restride::test {
namespace {

using Values = const std::vector<Value>&;
using Chain = std::function<Value(Values)>;

Value rotate_half(Values x) {
  const std::int64_t half = x[0].shape().back() / 2;
  return concat({neg(slice(x[0], {{half}}, {-1})), slice(x[0], {{0, half}}, {-1})}, -1);
}

Tensor every_bit_pattern(DType dtype) {
  if (dtype.size() == 1) {
    std::vector<std::uint8_t> cells(256);
    std::iota(cells.begin(), cells.end(), 0);
    return tensor_of(dtype, cells);
  }
  std::vector<std::uint16_t> cells(65536);
  std::iota(cells.begin(), cells.end(), 0);
  return tensor_of(dtype, cells);
}

class Ascend : public testing::TestWithParam<Device> {
 protected:
  Tensor random(DType dtype, const Ints& shape) { return random_tensor(random_, dtype, shape); }

  Plan plan_of(const std::vector<Layout>& layouts, const Chain& chain, Device device = GetParam()) {
    const std::vector<Value> values(layouts.begin(), layouts.end());
    return Plan(values, {chain(values)}, {.device = device});
  }

  /// The chain must take one launch and no workspace, and give what the CPU gives.
  void expect_as_on_cpu(const std::vector<Tensor>& tensors, const Chain& chain,
                        Slack slack = Slack::kNone) {
    const std::vector<GuardedTensor> memory(tensors.begin(), tensors.end());
    std::vector<View> inputs;
    std::vector<Layout> layouts;
    layouts.reserve(memory.size());
    for (const GuardedTensor& input : memory) {
      layouts.push_back(inputs.emplace_back(input.view).layout);
    }
    const Plan plan = plan_of(layouts, chain);
    const GuardedTensor on_cpu(plan.output_layout()), on_model(plan.output_layout());
    plan_of(layouts, chain, Device{}).run(inputs, {on_cpu.view});
    device_.launches.clear();
    device_.run(plan, inputs, {on_model.view});
    Tensor expected = read(on_cpu.view);
    expected.slack.assign(expected.slack.size(), slack);
    EXPECT_EQ(difference(expected, read(on_model.view)), "") << plan.describe();
    EXPECT_EQ(device_.launches.size(), 1);
    EXPECT_EQ(plan.workspace_bytes(), 0);
  }

  const ascend_model::Counts& counts() const { return device_.launches.back(); }
  static bool is_a2() { return GetParam().kind == Device::kAscendA2; }
  static std::string chip() { return is_a2() ? "Ascend A2" : "Ascend 950"; }

  ModelDevice device_{GetParam()};

 private:
  Random random_{0};
};

TEST_P(Ascend, ConcatTakesThousandsOfInputsInOneLaunch) {
  for (const std::int64_t axis : {0, 1, 2}) {
    std::vector<Tensor> inputs;
    for (int i = 0; i < 2100; ++i) {
      Ints shape = {2, 3, 5};
      shape[axis] = i % 4;
      inputs.push_back(random(DType::kFloat16, shape));
    }
    expect_as_on_cpu(inputs, [&](Values x) { return concat(x, axis); });
  }
}

TEST_P(Ascend, ConcatCastsBetweenTheFloats) {
  const std::vector<Tensor> inputs = {every_bit_pattern(DType::kFloat16),
                                      every_bit_pattern(DType::kBFloat16),
                                      random(DType::kFloat32, {30001})};
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32}) {
    expect_as_on_cpu(inputs, [&](Values x) { return concat(x, 0, dtype); }, Slack::kAnyNan);
  }
}

TEST_P(Ascend, NegKeepsEveryBitButTheSign) {
  for (const Tensor& x : {every_bit_pattern(DType::kInt8), every_bit_pattern(DType::kFloat16),
                          every_bit_pattern(DType::kBFloat16), random(DType::kInt32, {5001}),
                          random(DType::kFloat32, {5001})}) {
    expect_as_on_cpu({x}, [](Values x) { return neg(x[0]); });
  }
}

TEST_P(Ascend, RotateHalfMovesEachByteOnce) {
  expect_as_on_cpu({random(DType::kBFloat16, {4, 1024, 128})}, rotate_half);
  EXPECT_EQ(counts().loaded_bytes, 1 << 20);
  EXPECT_EQ(counts().stored_bytes, 1 << 20);
  EXPECT_LE(counts().imbalance(), 1.05);
  EXPECT_GE(counts().mean_copy_bytes(), 16 << 10);
}

TEST_P(Ascend, PadsInEveryModeWithNegativeWidths) {
  using enum PadMode;
  const Tensor x = random(DType::kFloat32, {2, 9, 10, 70});
  for (const PadMode mode : {kConstant, kEdge, kReflect, kSymmetric, kWrap}) {
    expect_as_on_cpu({x}, [&](Values x) { return pad(x[0], {{}, {2, 2}, {3, 1}, {2, 5}}, mode); });
    expect_as_on_cpu({x},
                     [&](Values x) { return pad(x[0], {{}, {-2, 3}, {25, -4}, {-1, 2}}, mode); });
  }
}

TEST_P(Ascend, HaloRowsAreNotLoadedAgain) {
  const Tensor x = random(DType::kFloat32, {8, 12, 128});
  for (const PadMode mode : {PadMode::kReflect, PadMode::kWrap}) {
    expect_as_on_cpu({x}, [&](Values x) { return pad(x[0], {{}, {3, 3}, {}}, mode); });
    EXPECT_EQ(counts().loaded_bytes, std::ssize(x.bytes));
  }
}

TEST_P(Ascend, CoresThatRepeatARowAreNoBusier) {
  expect_as_on_cpu({random(DType::kUInt8, {8000, 64})},
                   [](Values x) { return pad(x[0], {{12000, 3}, {}}, PadMode::kEdge); });
  EXPECT_LE(counts().imbalance(), 1.05);
}

TEST_P(Ascend, RunTimeStartsAreClamped) {
  const Tensor x = random(DType::kInt16, {7, 40});
  const Chain window = [](Values x) { return dynamic_slice(x[0], x[1], {3, 17}); };
  for (const Ints& starts : {Ints{2, 5}, Ints{-4, -39}, Ints{99, -99}, Ints{kMin, kMax}}) {
    expect_as_on_cpu({x, int64s(starts)}, window);
    const std::vector<std::int32_t> narrow(starts.begin(), starts.end());
    expect_as_on_cpu({x, tensor_of(DType::kInt32, narrow)}, window);
  }
}

TEST_P(Ascend, PackedFp4IsSlicedAtAnyStart) {
  const Tensor x = random(DType::kFloat4Packed, {6, 200});
  for (const std::int64_t length : {2, 6, 64, 130}) {
    for (const std::int64_t start : {0, 1, 34, 69, 70}) {
      expect_as_on_cpu({x}, [&](Values x) { return slice(x[0], {{1}, {start, start + length}}); });
      expect_as_on_cpu({x, int64s({2, start})},
                       [&](Values x) { return dynamic_slice(x[0], x[1], {4, length}); });
    }
  }
}

TEST_P(Ascend, MoreRowsThanOneInstructionTakes) {
  const Value x(Layout(DType::kUInt8, {9000, 3}));
  const Plan plan({x}, {slice(x, {{}, {1, 3}})}, {.device = GetParam(), .vector_cores = 1});
  const GuardedTensor input(random(DType::kUInt8, {9000, 3})), output(plan.output_layout());
  device_.run(plan, {input.view}, {output.view});
  const auto on_cpu = [](const Value& x) { return slice(x, {{}, {1, 3}}); };
  EXPECT_EQ(difference(evaluate(read(input.view), on_cpu), read(output.view)), "");
  EXPECT_LE(counts().copy_instructions, 8);
}

TEST_P(Ascend, RowsFurtherApartThanThirtyTwoBits) {
  constexpr std::int64_t kStride = std::int64_t{5} << 30;
  constexpr std::size_t kBytes = 2 * kStride + 8;
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const MutableView far(memory, Layout(DType::kInt64, {3}, {kStride}));
  const GuardedTensor near(int64s({1, 2, 3}));
  const Value dense(near.view.layout), sparse(far.layout);
  device_.run(Plan({dense}, {dense}, {GetParam(), {far.layout}}), {near.view}, {far});
  device_.run(Plan({sparse}, {flip(sparse, {0})}, {GetParam()}), {far}, {near.view});
  EXPECT_EQ(cells_of<std::int64_t>(read(near.view)), (Ints{3, 2, 1}));
  munmap(memory, kBytes);
}

TEST_P(Ascend, InPlaceMovesOnlyWhatChanges) {
  const GuardedTensor grid(random(DType::kFloat32, {42, 42, 42}));
  const View interior(static_cast<char*>(grid.view.data) + 4 * (42 * 42 + 42 + 1),
                      Layout(DType::kFloat32, {40, 40, 40}, grid.view.layout.strides));
  const auto wrap = [](const Value& x) { return pad(x, {{1, 1}}, PadMode::kWrap); };
  const Tensor wrapped = evaluate(read(interior), wrap);
  device_.run(plan_of({interior.layout}, [&](Values x) { return wrap(x[0]); }), {interior},
              {grid.view});
  EXPECT_EQ(difference(wrapped, read(grid.view)), "");
  EXPECT_EQ(counts().stored_bytes, 4 * (42 * 42 * 42 - 40 * 40 * 40));

  device_.run(plan_of({grid.view.layout}, [](Values x) { return neg(x[0]); }), {grid.view},
              {grid.view});
  EXPECT_EQ(difference(evaluate(wrapped, [](const Value& x) { return neg(x); }), read(grid.view)),
            "");
}

TEST_P(Ascend, EachSynchronisationOfTheKernelIsNeeded) {
  // On one core: more tiles than buffers, some copied and some through two vector ops.
  const GuardedTensor input(random(DType::kFloat16, {3000, 64}));
  const std::vector<Value> x = {Value(input.view.layout)};
  const Value result = concat({x[0], astype(astype(x[0], DType::kBFloat16), DType::kFloat16)});
  const Plan plan(x, {result}, {.device = GetParam(), .vector_cores = 1});
  const GuardedTensor output(plan.output_layout());
  device_.run(plan, {input.view}, {output.view});
  const std::vector<ascend_model::Site> sites = counts().sync_sites;

  std::ifstream source(RESTRIDE_KERNEL_SOURCE);
  int number = 0;
  std::size_t waits = 0;
  for (std::string line; ++number, std::getline(source, line);) {
    const auto has = [&](const char* call) { return line.find(call) != std::string::npos; };
    if (!(has("AllocTensor<") || has("DeQue<") || has("WaitFlag<") || has("PipeBarrier<")))
      continue;
    ++waits;
    device_.options.dropped_sync = {sites.at(0).file, number};
    try {
      device_.run(plan, {input.view}, {output.view});
      ADD_FAILURE() << "no finding without line " << number << ": " << line;
    } catch (const ascend_model::Finding& finding) {
      EXPECT_EQ(finding.rule(), ascend_model::Rule::kPipeRace) << finding.what();
    }
  }
  EXPECT_EQ(waits, sites.size());
}

TEST_P(Ascend, WhatTheChipLacksIsRefusedWhenPlanning) {
  const auto refusal = [&](const Layout& layout, const Chain& chain) {
    return error_of([&] { plan_of({layout}, chain); });
  };
  const Chain negated = [](Values x) { return neg(x[0]); };
  EXPECT_EQ(refusal({DType::kInt64, {4}}, negated),
            is_a2() ? "type plan: neg of int64 is not supported on Ascend A2" : "no error");
  EXPECT_EQ(refusal({DType::kFloat32, {4}}, [](Values x) { return astype(x[0], DType::kInt32); }),
            "type plan: the cast from float32 to int32 is not supported on " + chip());
  const Chain packed = [](Values x) { return astype(x[0], DType::kFloat4Pair); };
  const Chain unpacked = [](Values x) { return astype(x[0], DType::kFloat32); };
  EXPECT_TRUE(refusal({DType::kFloat32, {4}}, packed).starts_with("type plan: the cast from"));
  EXPECT_NE(refusal({DType::kFloat4Pair, {4}}, unpacked).find(chip()), std::string::npos);
  const std::string odd =
      refusal({DType::kFloat4Packed, {8}}, [](Values x) { return slice(x[0], {{0, 3}}); });
  EXPECT_NE(odd.find(chip() + " writes whole bytes"), std::string::npos) << odd;

  plan::Program gradient;
  gradient.passes.emplace_back().targets.emplace_back().addends.emplace_back();
  EXPECT_EQ(error_of([&] { ascend::prepare("backward", gradient, {GetParam()}); }),
            "value backward: a gradient that sums is not supported on " + chip());
}

TEST_P(Ascend, BlocksFollowTheWorkAndTheCard) {
  const auto blocks = [](std::int64_t cells, int cores) {
    const Value x(Layout(DType::kFloat32, {cells}));
    return ascend::tiling(Plan({x}, {neg(x)}, {.device = GetParam(), .vector_cores = cores}))
        .blocks;
  };
  EXPECT_EQ(blocks(0, 0), 0);
  EXPECT_EQ(blocks(100, 0), 1);
  EXPECT_EQ(blocks(std::int64_t{1} << 40, 0), is_a2() ? 48 : 64);
  EXPECT_EQ(blocks(1 << 24, 40), 40);
  EXPECT_EQ(error_of([&] { blocks(1, 65); }),
            "value plan: vector_cores is 65, but must be from 0 to " +
                std::string(is_a2() ? "48" : "64") + " on " + chip());
}

TEST_P(Ascend, ALaunchCarriesTheTilingAndTheAddresses) {
  const Layout layout(DType::kFloat32, {64, 128});
  const Plan plan = plan_of({layout}, rotate_half);
  GuardedBuffer memory(1 << 16);
  memory.protect();
  int launches = 0;
  const auto launcher = [&](const ascend::Launch& launch) {
    ++launches;
    EXPECT_EQ(launch.tiling.data, ascend::tiling(plan).data);
    std::vector<std::uint64_t> table(launch.address_count);
    launch.write_addresses(table.data());
    EXPECT_EQ(table.back(), reinterpret_cast<std::uintptr_t>(memory.data()));
  };
  ascend::run(plan, {{memory.data(), layout, GetParam()}},
              {{memory.data() + (1 << 15), layout, GetParam()}}, {}, launcher);
  EXPECT_EQ(launches, 1);
}

TEST_P(Ascend, MisuseLaunchesNothing) {
  const Layout layout(DType::kFloat32, {4});
  const Plan plan = plan_of({layout}, rotate_half);
  float cells[8] = {};
  const View x(cells, layout, GetParam());
  const MutableView y(cells + 4, layout, GetParam());
  const auto launcher = [](const ascend::Launch&) { ADD_FAILURE(); };
  const auto expect_error = [](const std::string& words, const std::function<void()>& action) {
    const std::string error = error_of(action);
    EXPECT_NE(error.find(words), std::string::npos) << error;
  };
  expect_error("must be run by ascend::run", [&] { plan.run({x}, {y}); });
  expect_error("must be on cpu", [&] { neg(x, y); });
  expect_error("the launch function is empty", [&] { ascend::run(plan, {x}, {y}, {}, {}); });
  expect_error("input 0 is on cpu",
               [&] { ascend::run(plan, {{cells, layout}}, {y}, {}, launcher); });
  expect_error("overlaps", [&] { ascend::run(plan, {y}, {y}, {}, launcher); });
  expect_error("pass is 1", [&] { ascend::tiling(plan, 1); });
  expect_error("must be for an Ascend chip",
               [&] { ascend::tiling(plan_of({layout}, rotate_half, {})); });
}

INSTANTIATE_TEST_SUITE_P(Chips, Ascend, testing::ValuesIn(kAscendDevices),
                         [](const auto& info) { return chip_name(info.param); });

}  // namespace
}  // namespace restride::test

#include <cstdio>
#include <functional>

#include "api/front_end.h"
#include "cuda/cases.h"
#include "cuda/emulator.h"
#include "helpers.h"

// What can be known of speed without a GPU: how the warps of typical plans use memory. The shapes
// are those of the benchmark, with fewer rows. `cuda_tests --gtest_filter='Traffic*'` prints it
// all.

namespace restride::test {
namespace {

using enum DType::Kind;
using enum PadMode;
using Values = std::vector<Value>;

struct Bounds {
  /// The least share of their sectors that the loads and the stores may use.
  double loads;
  double stores;
  /// The least bytes that a lane may load and store at once, on average.
  double load_width;
  double store_width;
};

constexpr Bounds kWholeVectors = {0.99, 0.99, 16, 16};

/// Shared memory moves 128 bytes in a cycle, and an H100 has about 19 cycles for that much output.
constexpr double kMaxBankCycles = 11;

void expect_traffic(const char* name, Bounds least, const std::vector<Layout>& layouts,
                    const std::function<Value(const Values&)>& chain) {
  SCOPED_TRACE(name);
  std::vector<Operand> inputs;
  inputs.reserve(layouts.size());
  for (const Layout& layout : layouts) inputs.push_back(random_input(layout, inputs.size()));
  const Plan plan(values_of(inputs), {chain(values_of(inputs))});
  Emulator gpu = {.traces = true};
  EXPECT_EQ(check(case_of(plan, inputs), gpu.runner_of(plan)), "");
  const auto bytes = static_cast<double>(plan.bytes_written());
  const double bank_cycles = 128.0 * static_cast<double>(gpu.bank_cycles) / bytes;
  std::printf(
      "%-22s loads %3.0f%% of sectors, %4.1f B wide; stores %3.0f%%, %4.1f B; %4.1f bank "
      "cycles per 128 B; %5.0f B per block\n",
      name, 100 * gpu.loads.efficiency(), gpu.loads.width(), 100 * gpu.stores.efficiency(),
      gpu.stores.width(), bank_cycles, bytes / static_cast<double>(gpu.blocks));

  EXPECT_EQ(gpu.launches, 1);
  EXPECT_GE(gpu.kernel.resident_blocks, 6);
  EXPECT_EQ(gpu.barriers_before_a_load, 0);
  EXPECT_LE(gpu.barriers, 1);
  EXPECT_EQ(gpu.loads.bytes, plan.bytes_read());
  EXPECT_EQ(gpu.stores.bytes, plan.bytes_written());
  EXPECT_GE(gpu.loads.efficiency(), least.loads);
  EXPECT_GE(gpu.stores.efficiency(), least.stores);
  EXPECT_GE(gpu.loads.width(), least.load_width);
  EXPECT_GE(gpu.stores.width(), least.store_width);
  EXPECT_LE(bank_cycles, kMaxBankCycles);
}

void expect_concat(const char* name, Bounds least, const std::vector<Layout>& layouts, int axis) {
  expect_traffic(name, least, layouts, [&](const Values& xs) { return concat(xs, axis); });
}

void expect_pad(const char* name, Bounds least, const Layout& layout,
                const std::vector<PadWidth>& widths, PadMode mode) {
  expect_traffic(name, least, {layout}, [&](const Values& x) { return pad(x[0], widths, mode); });
}

void expect_transpose(const char* name, Bounds least, const Layout& layout, const Ints& axes) {
  expect_traffic(name, least, {layout}, [&](const Values& x) { return transpose(x[0], axes); });
}

std::vector<Layout> times(std::size_t count, const Layout& layout) { return {count, layout}; }

Value rotate_half(const Value& x) {
  const Values halves = split(x, 2, 1);
  return concat({neg(halves[1]), halves[0]}, 1);
}

TEST(Traffic, Concat) {
  expect_concat("gradient bucket", kWholeVectors, times(32, {kFloat32, {1024}}), 0);
  expect_concat("KV append", kWholeVectors, {{kFloat16, {2, 255, 128}}, {kFloat16, {2, 1, 128}}},
                1);
  expect_concat("DenseNet", kWholeVectors, {{kFloat32, {200, 128}}, {kFloat32, {200, 32}}}, 1);
  expect_concat("DLRM", kWholeVectors, times(27, {kFloat32, {64, 16}}), 1);
  expect_concat("xyz and rgb", {0.95, 0.95, 4, 15}, times(2, {kFloat32, {4096, 3}}), 1);
  expect_concat("three planes", {0.95, 0.95, 3.9, 15}, times(3, {kUInt8, {32768, 1}}), 1);
  expect_concat("narrow columns", {0.95, 0.95, 4, 4}, times(64, {kFloat32, {512, 1}}), 1);
}

TEST(Traffic, Slice) {
  const auto columns = [](Range range) {
    return [=](const Values& x) { return slice(x[0], {range}, {1}); };
  };
  expect_traffic("keys of QKV", kWholeVectors, {{kFloat32, {30, 2304}}}, columns({768, 1536}));
  // These leave a quarter or a half of each sector unread.
  expect_traffic("RGBA to RGB", {0.7, 0.95, 2.9, 15}, {{kUInt8, {16384, 4}}}, columns({0, 3}));
  expect_traffic("every second", {0.49, 0.99, 4, 4}, {{kFloat32, {16, 2048}}},
                 columns({0, 2048, 2}));
}

TEST(Traffic, Pad) {
  expect_pad("wrap 3-D", {0.7, 0.85, 4, 14}, {kFloat32, {4, 20, 400}}, {{3, 3}}, kWrap);
  expect_pad("wrap 2-D", {0.7, 0.85, 7.9, 14}, {kFloat32, {128, 256}}, {{2, 2}}, kWrap);
  expect_pad("zeros around planes", {0.85, 0.85, 4, 14}, {kFloat32, {8, 56, 56}},
             {{0, 0}, {1, 1}, {1, 1}}, kConstant);
  expect_pad("reflect audio", {0.95, 0.95, 14, 14}, {kFloat32, {2, 16000}}, {{0, 0}, {200, 200}},
             kReflect);
  expect_pad("reflect RGB", {0.6, 0.95, 4, 15}, {kUInt8, {128, 224, 3}},
             {{16, 16}, {16, 16}, {0, 0}}, kReflect);
}

TEST(Traffic, Chains) {
  expect_traffic("rotate_half", kWholeVectors, {{kBFloat16, {512, 128}}},
                 [](const Values& x) { return rotate_half(x[0]); });
  expect_traffic("interleaved rotate", {0.49, 0.99, 4, 16}, {{kFloat32, {8192, 2}}},
                 [](const Values& x) { return rotate_half(x[0]); });
  expect_traffic("Swin windows", kWholeVectors, {{kFloat32, {21, 21, 96}}}, [](const Values& x) {
    return transpose(reshape(roll(x[0], {-3, -3}, {0, 1}), {3, 7, 3, 7, 96}), {0, 2, 1, 3, 4});
  });
  expect_traffic("repeat KV", kWholeVectors, {{kBFloat16, {2, 1, 8192}}},
                 [](const Values& x) { return broadcast_to(x[0], {2, 4, 8192}); });
  expect_traffic("neg int8", kWholeVectors, {{kInt8, {65536}}},
                 [](const Values& x) { return neg(x[0]); });
  expect_traffic("float32 to bfloat16", {0.99, 0.99, 4, 2}, {{kFloat32, {32768}}},
                 [](const Values& x) { return astype(x[0], kBFloat16); });
  expect_traffic("HWC bytes to CHW", {0.95, 0.95, 1, 15}, {{kUInt8, {8192, 3}}},
                 [](const Values& x) { return astype(transpose(x[0], {1, 0}), kFloat32); });
}

TEST(Traffic, Transposes) {
  expect_transpose("square float32", {0.99, 0.99, 4, 16}, {kFloat32, {128, 128}}, {1, 0});
  expect_transpose("square float16", {0.99, 0.99, 4, 4}, {kFloat16, {256, 128}}, {1, 0});
  expect_transpose("square uint8", {0.99, 0.99, 4, 4}, {kUInt8, {256, 256}}, {1, 0});
  expect_transpose("odd sides float32", {0.7, 0.7, 4, 4}, {kFloat32, {191, 127}}, {1, 0});
  expect_transpose("to channels last", {0.95, 0.99, 4, 4}, {kFloat16, {96, 512}}, {1, 0});
  expect_transpose("to channels first", {0.99, 0.95, 4, 4}, {kFloat16, {512, 96}}, {1, 0});
  expect_transpose("head split", kWholeVectors, {kFloat16, {64, 16, 64}}, {1, 0, 2});
}

/// Checks the plan against the CPU, with its input that far from an aligned address.
Emulator emulate(const Plan& plan, const Layout& layout, std::int64_t misalignment = 0) {
  Operand input = random_input(layout);
  input.placement.margin_bytes = misalignment;
  Emulator gpu;
  EXPECT_EQ(check(case_of(plan, {input}, Slack::kAnyNan), gpu.runner_of(plan)), "");
  EXPECT_EQ(gpu.launches, 1);
  return gpu;
}

using Chain = std::function<Value(const Value&)>;

Emulator forward(const Layout& layout, const Chain& chain, std::int64_t misalignment = 0) {
  const Value x(layout);
  return emulate(Plan({x}, {chain(x)}), layout, misalignment);
}

Emulator backward(const Layout& layout, const Chain& chain) {
  const Value x(layout);
  const Value y = chain(x);
  const Layout gradient(y.dtype(), y.shape());
  return emulate(front_end::Derivative("grad", {x}, {y}, {0}).backward({gradient}), gradient);
}

Chain padding(std::int64_t width, PadMode mode) {
  return [=](const Value& x) { return pad(x, {{width, width}}, mode); };
}

TEST(Traffic, DenseRowsKeep32BytesInFlight) {
  const std::pair<const char*, Chain> chains[] = {
      {"copy", [](const Value& x) { return x; }},
      {"slice", [](const Value& x) { return slice(x, {{1, 250}}, {1}); }},
      {"pad", padding(1, kConstant)},
      {"transpose", [](const Value& x) { return transpose(x, {1, 0}); }}};
  for (const auto& [name, chain] : chains) {
    for (const DType dtype : {kUInt8, kFloat16, kFloat32, kFloat64}) {
      for (const std::int64_t misalignment : {std::int64_t{0}, dtype.size()}) {
        const Emulator gpu = forward({dtype, {255 / dtype.size(), 255}}, chain, misalignment);
        double mean = 0;
        std::size_t most = 0;
        for (std::size_t batch = 0; batch < gpu.bytes_by_batch.size(); ++batch) {
          const auto bytes = static_cast<double>(gpu.bytes_by_batch[batch]);
          mean += static_cast<double>(batch) * bytes / static_cast<double>(gpu.loads.bytes);
          if (bytes > 0) most = batch;
        }
        std::printf("%-9s of %d-byte cells at +%d: up to %2zu B in flight, %4.1f B in the mean\n",
                    name, static_cast<int>(dtype.size()), static_cast<int>(misalignment), most,
                    mean);
        EXPECT_GE(most, 32);
        // The ends of rows and of portions fill a thread's loads only partly.
        EXPECT_GE(mean, 28);
      }
    }
  }
}

TEST(Traffic, APadsGradientPassesTwoBarriers) {
  for (const PadMode mode : {kWrap, kReflect, kEdge}) {
    for (const Layout& layout : {Layout(kFloat32, {8, 20, 40}), Layout(kFloat16, {60, 100}),
                                 Layout(kBFloat16, {5, 5, 5, 5})}) {
      const Emulator gpu = backward(layout, padding(2, mode));
      EXPECT_EQ(gpu.barriers, 2);
      EXPECT_EQ(gpu.barriers_before_a_load, 0);
      EXPECT_STREQ(gpu.kernel.name, "sum");
    }
  }
}

TEST(Traffic, AlignedCopiesPassNoBarrier) {
  const Chain columns = [](const Value& x) { return slice(x, {{32, 64}}, {1}); };
  const Chain joined = [&](const Value& x) { return concat({x, columns(x)}, 1); };
  for (const Chain& chain : {columns, joined, Chain(rotate_half)}) {
    const Emulator gpu = forward({kFloat32, {100, 128}}, chain);
    EXPECT_EQ(gpu.barriers, 0);
    EXPECT_STREQ(gpu.kernel.name, "direct");
    EXPECT_EQ(gpu.parameter_bytes, 1024);
  }
}

TEST(Traffic, SmallPlansCopyFewArguments) {
  const Chain transposed = [](const Value& x) { return transpose(x, {1, 0}); };
  const Chain rolled = [](const Value& x) { return roll(x, {8, 8}, {0, 1}); };
  for (const Chain& chain : {transposed, rolled, padding(1, kConstant)}) {
    EXPECT_LE(forward({kFloat32, {100, 128}}, chain).parameter_bytes, 1024);
  }
  const Layout grid(DType::kFloat32, {9, 10, 11});
  EXPECT_LE(forward(grid, padding(3, kWrap)).parameter_bytes, 8192);
  EXPECT_LE(backward(grid, padding(3, kWrap)).parameter_bytes, 8192);
}

}  // namespace
}  // namespace restride::test

// Random operators and chains on the model, against the reference that the CPU is held to.

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "api/plan_state.h"
#include "ascend/backend.h"
#include "ascend/on_model.h"
#include "restride/error.h"
#include "support/random_case.h"

namespace restride::test {
namespace {

// The model is slow on narrow rows, and small buffers below give small tensors many tiles.
constexpr std::int64_t kMaxCaseBytes = 256 << 10;

/// Three kinds of case that no chip may refuse.
CaseOptions supported_options(std::uint64_t seed) {
  CaseOptions options = {.max_operators = seed % 2 == 0 ? 1 : 6, .max_bytes = kMaxCaseBytes};
  if (seed % 3 == 0) {
    std::erase(options.dtypes, DType::kFloat4Packed);
    options.operators = all_operators({Operator::kNeg, Operator::kAbs, Operator::kAstype});
  } else if (seed % 3 == 1) {
    options.dtypes = {DType::kFloat16, DType::kBFloat16, DType::kFloat32};
  } else {
    options.dtypes = {DType::kInt8,  DType::kUInt8,     DType::kInt16,
                      DType::kInt32, DType::kComplex64, DType::kFloat8E5M2};
    options.operators = all_operators({Operator::kAbs, Operator::kAstype});
  }
  return options;
}

bool repeats_cells(const Plan& plan) {
  for (const plan::Target& target : detail::PlanState::of(plan).program.passes[0].targets) {
    for (const plan::Piece& piece : target.pieces) {
      if (piece.source.space == plan::Buffer::kConstants) continue;
      for (const map::Loop& loop : piece.loops) {
        if (loop.src_step == 0) return true;
      }
    }
  }
  return false;
}

/// The first from `seed` on that writes 1 MiB or more in one pass. It repeats no cells: their loads
/// are shared, so the bytes of a core would not follow its part of the output.
Case large_case(std::uint64_t seed) {
  for (;; ++seed) {
    CaseOptions options = supported_options(seed);
    options.max_bytes = 3 << 20;
    options.large_percent = 100;
    Case test_case = random_case(seed, options);
    const Plan plan = make_plan(test_case);
    if (plan.passes() == 1 && plan.bytes_written() >= 1 << 20 && !repeats_cells(plan))
      return test_case;
  }
}

/// A chip whose limits even tiny tensors run into.
ascend::Chip shrunk(ascend::Chip chip, Random& random) {
  chip.cores = static_cast<int>(random.log_between(1, chip.cores));
  chip.buffer_bytes = 256 * random.log_between(1, 64);
  chip.max_bursts = random.log_between(1, chip.max_bursts);
  chip.min_share_bytes = random.log_between(1, 4096);
  if (random.percent(20)) chip.max_gap_bytes = random.log_between(1, 4096);
  return chip;
}

std::string check_on_model(const Case& test_case, const Runner& run) {
  try {
    return check(test_case, run);
  } catch (const ascend_model::Finding& finding) {
    return finding.what();
  }
}

/// Each case must be right, or be refused in the chip's name.
double refused_share(Device device, const CaseOptions& options) {
  const std::vector<std::uint64_t> all = seeds(150);
  double refused = 0;
  for (const std::uint64_t seed : all) {
    const Case test_case = random_case(seed, options);
    try {
      ModelDevice model(device);
      EXPECT_EQ(check_on_model(test_case, model.runner_of(make_plan(test_case, device))), "")
          << test_case.description;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("Ascend"), std::string::npos) << error.what();
      ++refused;
    }
  }
  std::cout << refused << " of " << all.size() << " cases were refused\n";
  return refused / static_cast<double>(all.size());
}

class AscendFuzz : public testing::TestWithParam<Device> {};

TEST_P(AscendFuzz, SupportedCasesMatchTheReference) {
  for (const std::uint64_t seed : seeds(150)) {
    const Case test_case = random_case(seed, supported_options(seed));
    const Plan plan = make_plan(test_case, GetParam());
    ModelDevice device(GetParam());
    ASSERT_EQ(check_on_model(test_case, device.runner_of(plan)), "") << test_case.description;
    ASSERT_LE(std::ssize(device.launches), plan.passes()) << test_case.description;
  }
}

TEST_P(AscendFuzz, LargeCasesKeepTheCoresEven) {
  for (const std::uint64_t seed : seeds(150)) {
    if (seed % 75 != 0) continue;
    const Case test_case = large_case(seed);
    const Plan plan = make_plan(test_case, GetParam());
    ModelDevice device(GetParam());
    ASSERT_EQ(check_on_model(test_case, device.runner_of(plan)), "") << test_case.description;
    EXPECT_LE(device.launches[0].imbalance(), 1.05) << test_case.description << plan.describe();
  }
}

TEST_P(AscendFuzz, SmallLimitsSplitEveryField) {
  for (const std::uint64_t seed : seeds(150)) {
    const Case test_case = random_case(~seed, supported_options(seed));
    const Plan plan = make_plan(test_case, GetParam());
    const detail::PlanState& state = detail::PlanState::of(plan);
    Random random(seed);
    const ascend::Chip chip = GetParam().kind == Device::kAscendA2 ? ascend::kA2 : ascend::k950;
    const ascend::Backend backend("plan", state.program, shrunk(chip, random));
    const auto start = [&](auto inputs, auto outputs, Workspace workspace, const auto& launcher) {
      backend.launch(state.bind(inputs, outputs, workspace), launcher);
    };
    const auto run = [&](Span<View> inputs, Span<MutableView> outputs) {
      ModelDevice(GetParam()).run(start, plan.workspace_bytes(), inputs, outputs);
    };
    ASSERT_EQ(check_on_model(test_case, run), "") << test_case.description;
  }
}

TEST_P(AscendFuzz, DenseChainsThatReadCellsTwice) {
  for (const std::uint64_t seed : seeds(150)) {
    if (seed % 3 != 0) continue;
    const Case test_case = random_case(
        seed, {.dtypes = {DType::kFloat32, DType::kBFloat16},
               .operators = {Operator::kPad, Operator::kNeg, Operator::kConcat, Operator::kSlice},
               .max_operators = 3,
               .max_inputs = 4,
               .empty_axes = false,
               .max_rank = 3,
               .max_bytes = kMaxCaseBytes,
               .large_percent = 100,
               .input_strides = kDense});
    ModelDevice device(GetParam());
    ASSERT_EQ(check_on_model(test_case, device.runner_of(make_plan(test_case, GetParam()))), "")
        << test_case.description;
  }
}

TEST_P(AscendFuzz, PackedFp4IsRightOrRefusedByName) {
  const CaseOptions options = {.dtypes = {DType::kFloat4Packed},
                               .operators = {Operator::kSlice, Operator::kDynamicSlice,
                                             Operator::kConcat, Operator::kPad, Operator::kRoll},
                               .max_operators = 2,
                               .max_rank = 2,
                               .max_bytes = kMaxCaseBytes,
                               .output_strides = kDense};
  EXPECT_LT(refused_share(GetParam(), options), 0.95);
}

TEST_P(AscendFuzz, AnyCaseIsRightOrRefusedByName) {
  EXPECT_LT(refused_share(GetParam(), {.max_operators = 3, .max_bytes = kMaxCaseBytes}), 0.5);
}

INSTANTIATE_TEST_SUITE_P(Chips, AscendFuzz, testing::ValuesIn(kAscendDevices),
                         [](const auto& info) { return chip_name(info.param); });

}  // namespace
}  // namespace restride::test

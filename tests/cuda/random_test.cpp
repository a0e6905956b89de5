#include "cuda/cases.h"
#include "cuda/emulator.h"
#include "helpers.h"
#include "support/float4.h"
#include "support/random_case.h"

namespace restride::test {
namespace {

/// One order of the threads runs as on a GPU, and the other in some tens of small blocks.
void check_both_orders(const Case& test_case, const Plan& plan, std::uint64_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed) + ": " + test_case.description);
  for (const bool backwards : {false, true}) {
    Emulator emulator = {.backwards = backwards};
    if (backwards == (seed % 2 == 0)) {
      const std::int64_t share = plan.bytes_written() / Random(seed).between(3, 40);
      emulator.limits.block_bytes = std::min(round_up(share + 1, 64), cuda::kMaxBlockBytes);
      // As if the tensors had many gigabytes.
      if (seed % 3 == 0) emulator.limits.reach_bytes = 1024 + 4 * share;
    }
    ASSERT_NO_THROW(ASSERT_EQ(check(test_case, emulator.runner_of(plan)), ""));
  }
}

/// Stops at the first seed that fails. RESTRIDE_TEST_SEED=n RESTRIDE_TEST_CASES=1 repeats it.
void check_cases(std::uint64_t count, const CaseOptions& options) {
  for (const std::uint64_t seed : seeds(count)) {
    const Case test_case = random_case(seed, options);
    check_both_orders(test_case, make_plan(test_case), seed);
    if (testing::Test::HasFailure()) return;
  }
}

void check_gradients(std::uint64_t count, const std::vector<DType>& dtypes) {
  std::uint64_t summing = 0;
  for (const std::uint64_t seed : seeds(count)) {
    const GradientCase gradient = random_gradient_case(seed, dtypes);
    summing += gradient.sums();
    check_both_orders(gradient.test_case, gradient.plan, seed);
    if (testing::Test::HasFailure()) return;
  }
  EXPECT_GE(summing, seeds(count).size() / 5);
}

constexpr std::int64_t kLargeBytes = 256 << 10;

CaseOptions dense_options() {
  return {.dtypes = {DType::kUInt8, DType::kInt16, DType::kFloat16, DType::kBFloat16,
                     DType::kFloat32, DType::kInt64, DType::kComplex128},
          .max_operators = 3,
          .empty_axes = false,
          .max_bytes = kLargeBytes,
          .large_percent = 50,
          .input_strides = kDense,
          .output_strides = kDense};
}

TEST(Random, SingleOperators) { check_cases(400, {.max_operators = 1, .max_bytes = kLargeBytes}); }

TEST(Random, Chains) { check_cases(400, {.max_bytes = kLargeBytes}); }

TEST(Random, DenseTensors) { check_cases(100, dense_options()); }

TEST(Random, CastsOfPackedFloat4) {
  for (const std::uint64_t seed : seeds(24)) {
    const Case test_case = random_float4_cast(seed);
    check_both_orders(test_case, make_plan(test_case), seed);
    if (HasFailure()) return;
  }
}

TEST(Random, PackedFloat4) {
  check_cases(100, {.dtypes = {DType::kFloat4Packed}, .max_operators = 3, .large_percent = 0});
}

TEST(Random, Gradients) {
  check_gradients(150, kCommonFloats);
  check_gradients(100, kOtherFloats);
}

TEST(SlowRandom, Gradients) {
  check_gradients(3000, kCommonFloats);
  check_gradients(2000, kOtherFloats);
}

TEST(SlowRandom, Chains) { check_cases(5000, {}); }

TEST(SlowRandom, DenseTensors) { check_cases(2000, dense_options()); }

}  // namespace
}  // namespace restride::test

#include <complex>

#include "api/front_end.h"
#include "cuda/cases.h"
#include "cuda/emulator.h"
#include "helpers.h"
#include "support/random_case.h"
#include "support/reference.h"

namespace restride::test {
namespace {

/// One order of the threads runs as on a GPU, and the other in some tens of small blocks.
void check_both_orders(const Case& test_case, const Plan& plan, std::uint64_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed) + ": " + test_case.description);
  for (const bool backwards : {false, true}) {
    Emulator emulator = {.backwards = backwards};
    if (backwards == (seed % 2 == 0)) {
      const std::int64_t share = plan.bytes_written() / Random(seed).between(3, 40);
      emulator.block_bytes = std::min(round_up(share + 1, 64), emulator.block_bytes);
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

/// Sevenths, whose sum depends on the order of its terms. Now and then any bits instead.
Operand random_gradient(Random& random, const Value& output) {
  const Ints shape = to_ints(output.shape());
  Operand gradient = random_input(random_layout(random, output.dtype(), shape, {}), random.bits());
  gradient.placement.margin_bytes = random.pick({0, 0, 0, 1, 2});
  if (random.percent(20)) return gradient;
  std::vector<std::complex<double>> cells(product(shape));
  const auto part = [&] { return static_cast<double>(random.between(-999, 999)) / 7; };
  for (std::complex<double>& cell : cells) cell = {part(), part()};
  gradient.tensor = reference::astype(tensor_of(DType::kComplex128, cells), output.dtype());
  gradient.tensor.shape = shape;
  return gradient;
}

/// The backward plans of random chains must give the CPU's bits.
void check_gradients(std::uint64_t count, std::vector<DType> dtypes) {
  const CaseOptions options = {.dtypes = std::move(dtypes),
                               .max_operators = 4,
                               .max_inputs = 20,
                               .max_bytes = 128 << 10,
                               .input_strides = kDense};
  std::uint64_t summing = 0;
  for (const std::uint64_t seed : seeds(count)) {
    const Case chain = random_case(seed, options);
    std::vector<std::size_t> wanted;
    for (std::size_t i = 0; i < chain.inputs.size(); ++i) {
      const Layout& layout = chain.inputs[i].layout;
      if (!is_integer(layout.dtype) && layout == dense_like(layout)) wanted.push_back(i);
    }
    const front_end::Derivative derivative("test", values_of(chain.inputs),
                                           values_of(chain.outputs), wanted);
    Random random(seed);
    std::vector<Operand> inputs;
    std::vector<std::optional<Layout>> layouts;
    for (const std::size_t result : derivative.results()) {
      inputs.push_back(random_gradient(random, chain.outputs[result].value));
      layouts.emplace_back(inputs.back().layout);
    }
    for (const std::size_t saved : derivative.saved()) inputs.push_back(chain.inputs[saved]);
    const Plan plan = derivative.backward(layouts);
    summing += plan.describe().find(" add") != std::string::npos;
    check_both_orders(case_of(plan, inputs, Slack::kAnyNan), plan, seed);
    if (testing::Test::HasFailure()) return;
  }
  EXPECT_GE(summing, seeds(count).size() / 5);
}

const std::vector<DType> kCommonFloats = {DType::kFloat16, DType::kBFloat16, DType::kFloat32};
const std::vector<DType> kOtherFloats = {DType::kFloat32, DType::kFloat64, DType::kComplex64,
                                         DType::kComplex128, DType::kFloat8E5M2};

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

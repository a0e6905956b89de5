#include <cstdlib>
#include <set>

#include "helpers.h"
#include "support/random_case.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace restride::test {
namespace {

/// Smaller outputs run on one thread whatever the setting.
constexpr std::int64_t kThreadedBytes = std::int64_t{16} << 10;

void check_on_threads(const Case& test_case, const Runner& run, std::uint64_t seed) {
  std::int64_t bytes = 0;
  for (const Operand& output : test_case.outputs) bytes += std::ssize(output.tensor.bytes);
  // Counts beyond the cores, and odd ones, move the borders between tasks.
  for (const int threads : {1, Random(seed).pick({2, 2, 3, 7})}) {
    if (threads > 1 && bytes < kThreadedBytes) continue;
    const ThreadCount count(threads);
    ASSERT_EQ(check(test_case, run), "") << "on " << threads << " threads";
  }
}

/// Stops at the first seed that fails. RESTRIDE_TEST_SEED=n RESTRIDE_TEST_CASES=1 repeats it.
void check_cases(std::uint64_t count, const CaseOptions& options) {
  for (const std::uint64_t seed : seeds(count)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Case test_case;
    ASSERT_NO_THROW(test_case = random_case(seed, options));
    SCOPED_TRACE(test_case.description);
    Runner run = test_case.one_shot;
    if (!run || seed % 2 == 0) {
      ASSERT_NO_THROW(run = runner_of(make_plan(test_case)));
    }
    ASSERT_NO_THROW(check_on_threads(test_case, run, seed));
    if (testing::Test::HasFailure()) return;
  }
}

TEST(KernelRandom, SingleOperators) { check_cases(1000, {.max_operators = 1, .large_percent = 1}); }

TEST(KernelRandom, Chains) { check_cases(1000, {.large_percent = 1}); }

// What real programs pass, and the tuned kernels serve.
TEST(KernelRandom, LargeDenseTensors) {
  check_cases(40, {.dtypes = {DType::kUInt8, DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                              DType::kInt64, DType::kComplex128},
                   .max_operators = 3,
                   .empty_axes = false,
                   .large_percent = 100,
                   .input_strides = kDense,
                   .output_strides = kDense});
}

// Among all dtypes and operators, few cases would reach a kernel that casts as it rearranges.
TEST(KernelRandom, CastsOfRearrangedCells) {
  check_cases(1000, {.dtypes = {DType::kUInt8, DType::kInt16, DType::kFloat16, DType::kBFloat16,
                                DType::kFloat32, DType::kFloat32, DType::kFloat64},
                     .operators = {Operator::kAstype, Operator::kAstype, Operator::kTranspose,
                                   Operator::kFlip, Operator::kSlice, Operator::kPad},
                     .max_operators = 3,
                     .empty_axes = false,
                     .max_rank = 4,
                     .large_percent = 1});
}

/// All operators, of which about a third are `favourite`.
std::vector<Operator> operators_with(Operator favourite) {
  std::vector<Operator> operators = all_operators();
  operators.insert(operators.end(), operators.size() / 2, favourite);
  return operators;
}

TEST(KernelRandom, Gathers) {
  check_cases(200, {.operators = {Operator::kTake, Operator::kTake, Operator::kAstype},
                    .max_operators = 1});
  check_cases(400, {.operators = operators_with(Operator::kTake), .max_operators = 5});
}

TEST(KernelRandom, LargeDenseGathers) {
  check_cases(20, {.dtypes = {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64},
                   .operators = {Operator::kTake, Operator::kTake, Operator::kTranspose,
                                 Operator::kAstype, Operator::kConcat, Operator::kFlip},
                   .max_operators = 3,
                   .empty_axes = false,
                   .large_percent = 100,
                   .input_strides = kDense,
                   .output_strides = kDense});
}

// Half of the dense cases are one-shot calls, which then need no plan.
TEST(KernelRandom, RaggedBatches) {
  check_cases(300, {.operators = {Operator::kPadStack, Operator::kConcat, Operator::kStack},
                    .max_operators = 1,
                    .max_inputs = 40,
                    .input_strides = kDense,
                    .output_strides = kDense});
  check_cases(100, {.operators = operators_with(Operator::kPadStack), .max_operators = 3});
}

TEST(KernelRandom, PackedFloat4) {
  check_cases(200, {.dtypes = {DType::kFloat4Packed}, .max_operators = 3, .large_percent = 1});
}

// Otherwise the runs on other kernels would test the same ones again.
TEST(KernelRandom, RunsOnTheRequestedIsa) {
#if defined(__x86_64__)
  const char* best = __builtin_cpu_supports("avx2") ? "avx2" : "portable";
#elif defined(__aarch64__)
  const char* best = "neon";
#else
  const char* best = "portable";
#endif
  const char* requested = std::getenv("RESTRIDE_ISA");
  EXPECT_EQ(info().isa, requested != nullptr ? requested : best);
}

// The fuzz target aborts on a fault.
TEST(Random, ExtremeArguments) {
  for (const std::uint64_t seed : seeds(10000)) {
    Random random(seed);
    std::vector<std::uint8_t> bytes(200);
    for (std::uint8_t& byte : bytes) byte = random.bits();
    ASSERT_EQ(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()), 0);
  }
}

TEST(Random, AnEmptyAxisIsWrappedWhileAnotherIsCroppedAway) {
  const std::uint8_t bytes[] = {0xf7, 0x10, 0x04, 0x02, 0x1b, 0xfe, 0xe7, 0xdb, 0xe7,
                                0x01, 0x05, 0xaa, 0x05, 0x81, 0xff, 0x04, 0xa4};
  EXPECT_EQ(LLVMFuzzerTestOneInput(bytes, sizeof bytes), 0);
}

TEST(Random, CheckFindsWrongCellsAndStrayWrites) {
  const Layout gapped(DType::kInt64, {3}, {16});
  const Case test_case = {.inputs = {},
                          .outputs = {{Value(gapped), gapped, {}, int64s({1, 2, 3})}},
                          .one_shot = {},
                          .description = {}};
  const auto writing = [](const Ints& cells, int stray_byte) -> Runner {
    return [=](Span<View>, Span<MutableView> outputs) {
      static_cast<char*>(outputs[0].data)[stray_byte] = 0;
      write(int64s(cells), outputs[0]);
    };
  };
  EXPECT_EQ(check(test_case, writing({1, 2, 3}, 0)), "");
  EXPECT_EQ(check(test_case, writing({1, 5, 3}, 0)),
            "output 0: 1 of 3 cells are wrong; the first, at {1}, is 0x0000000000000005 and "
            "should be 0x0000000000000002");
  for (const int stray_byte : {-1, 8}) {
    EXPECT_EQ(check(test_case, writing({1, 2, 3}, stray_byte)),
              "output 0: memory outside its cells was written");
  }
}

TEST(Random, CasesCoverTheEdges) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    const Case test_case = random_case(seed, {.large_percent = 0});
    const Operand& input = test_case.inputs[0];
    if (input.tensor.rank() == 0) seen.insert("rank 0");
    if (input.tensor.rank() == kMaxRank) seen.insert("rank 32");
    if (input.tensor.cells() == 0) seen.insert("empty");
    if (input.layout.odd_start) seen.insert("odd start");
    for (const std::int64_t stride : input.layout.strides) {
      if (stride <= 0) seen.insert(stride < 0 ? "negative stride" : "zero stride");
      if (input.layout.dtype.size() == 4 && stride % 4 != 0) seen.insert("misaligned");
    }
    if (test_case.inputs.size() > 50) seen.insert("many inputs");
    if (test_case.outputs.size() > 1) seen.insert("several outputs");
    if (make_plan(test_case).passes() > 1) seen.insert("workspace");
  }
  EXPECT_EQ(seen, (std::set<std::string>{"rank 0", "rank 32", "empty", "odd start", "zero stride",
                                         "negative stride", "misaligned", "many inputs",
                                         "several outputs", "workspace"}));
}

TEST(SlowRandom, Chains) { check_cases(20000, {}); }

TEST(SlowRandom, GathersAndRaggedBatches) {
  check_cases(10000, {.operators = operators_with(Operator::kTake)});
  check_cases(3000, {.operators = operators_with(Operator::kPadStack)});
}

TEST(SlowRandom, SingleOperators) { check_cases(10000, {.max_operators = 1}); }

}  // namespace
}  // namespace restride::test

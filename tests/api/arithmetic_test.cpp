// Formulas: their values, how many passes they take, and what they refuse.

#include "helpers.h"
#include "support/random_formula.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using Floats = std::vector<float>;

Value laplacian(const Value& u) {
  return roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1) - 4 * u;
}

TEST(KernelFormula, RandomGraphsGiveTheReferencesBits) {
  for (const std::uint64_t seed : seeds(700)) {
    const ThreadCount threads(1 + static_cast<int>(seed % 3));
    const Case test_case = random_formula(seed);
    ASSERT_EQ(check(test_case, runner_of(make_plan(test_case))), "") << test_case.description;
  }
}

TEST(KernelFormula, AProductIsRoundedBeforeItIsAdded) {
  const Tensor x = tensor_of(kFloat32, Floats(100, 1 + 0x1p-12F));
  const auto difference_of_squares = [](const Value& a) { return a * a - a * flip(a, {0}); };
  EXPECT_EQ(cells_of<float>(evaluate(x, difference_of_squares)), Floats(100, 0));
}

TEST(KernelFormula, EveryFloat16IsReadRoundedAndWritten) {
  std::vector<std::uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  const Tensor x = tensor_of(kFloat16, halves);
  const auto in_halves = [](const Value& a) { return a * 1.001 * 0.3; };
  const auto by_casts = [](const Value& a) {
    const auto times = [](const Value& b, double factor) {
      // A pad with a constant keeps each cast out of the formula.
      const Value rounded = pad(astype(astype(b, kFloat32) * factor, kFloat16), 1);
      return slice(rounded, {{1, -1}});
    };
    return times(times(a, 0x1.004p0), 0x1.334p-2);
  };
  Tensor expected = evaluate(x, by_casts);
  expected.slack.assign(halves.size(), Slack::kAnyNan);
  EXPECT_EQ(difference(expected, evaluate(x, in_halves)), "");
}

TEST(Formula, StencilsThatShareOperandsAreOneFormula) {
  const Value u(Layout(kFloat64, {600, 700}));
  const Value v(Layout(kFloat64, {600, 700}));
  const Value dt(Layout(kFloat64, Dims()));
  const Value uvv = u * v * v;
  const Plan plan({u, v, dt}, {u + dt * (laplacian(u) - uvv), v + dt * (laplacian(v) + uvv)});
  EXPECT_EQ(plan.passes(), 1);
  EXPECT_NE(plan.describe().find("pass 1: 1 formula\n"), std::string::npos) << plan.describe();
}

TEST(Formula, MovesAfterItTakeNoPass) {
  const Value x(Layout(kUInt8, {40, 50, 3}));
  const Value planes = transpose(astype(x, kFloat32) / 255, {2, 0, 1});
  const Value batch = pad(stack({planes, roll(planes * 2, 7, 2)}), 1);
  EXPECT_EQ(Plan({x}, {astype(batch, kFloat16)}).passes(), 1);
}

TEST(Formula, AStencilRepeatsAShortFormulaButNotALongOne) {
  const Value u(Layout(kFloat32, {300, 300}));
  EXPECT_EQ(Plan({u}, {laplacian(u * u)}).passes(), 1);
  EXPECT_EQ(Plan({u}, {laplacian(u / sqrt(u))}).passes(), 2);
}

TEST(Formula, ALongOneTakesMorePasses) {
  const auto count_up = [](Value x) {
    for (int i = 0; i < 20'000; ++i) x = x + 1;
    return x;
  };
  EXPECT_EQ(cells_of<std::int64_t>(evaluate(iota({2}), count_up)), (Ints{20'000, 20'001}));
}

TEST(Formula, ItRunsInPlaceOnlyIfEachCellReadsItself) {
  Floats cells(100, 3);
  const MutableView all = view(cells, {10, 10});
  const Value x(all.layout);
  Plan({x}, {x * x + x}).run({all}, {all});
  EXPECT_EQ(cells, Floats(100, 12));
  const Plan stencil({x}, {laplacian(x)});
  EXPECT_NE(error_of([&] { stencil.run({all}, {all}); }).find("overlaps an input"), std::string::npos);
  EXPECT_EQ(cells, Floats(100, 12));
}

TEST(Formula, APlanShowsItsInstructions) {
  const Value x(Layout(kFloat32, {4, 6}));
  EXPECT_EQ(Plan({x}, {relu(x - roll(x, 1, 1))}).describe(),
            R"(plan for float32 (4, 6): 1 pass, no workspace; reads 192 B, writes 96 B
pass 1: 1 formula
  formula on (4, 6) cells:
    %0  float32  read input 0 at 0 by (24, 4)
    %1  float32  read input 0 at 0 by (24, 4), and 1 more
    %2  float32  subtract %0 %1
    %3  float32  read constant
    %4  float32  maximum %2 %3
                 write %4 to output 0 at 0 by (24, 4))");
}

TEST(Formula, BadOperandsAreRefused) {
  const Value x(Layout(kFloat32, {2, 3}));
  const Value bytes(Layout(kUInt8, {2}));
  EXPECT_EQ(error_of([&] { return x + astype(bytes, kFloat32); }),
            "value add: the operands have shapes (2, 3) and (2,), which do not broadcast");
  EXPECT_EQ(error_of([&] { return x * bytes; }),
            "type multiply: the operands have dtypes float32 and uint8, but must have one; convert with astype");
  EXPECT_EQ(error_of([&] { return bytes / bytes; }), "type divide: the dtype is uint8, which has no such operation");
  EXPECT_EQ(error_of([&] { return where(x, x, 0); }), "type where: the condition has dtype float32, but must have bool");
  EXPECT_EQ(error_of([&] { return where(x > 0, 1, 0); }), "type where: both operands are numbers, but one must be a Value");
  EXPECT_NE(error_of([&] { return bytes + 300; }).find("300"), std::string::npos);
  EXPECT_EQ(error_of([&] { return Plan({x}, {x * x}, {.device = {Device::kAscendA2}}); }),
            "value plan: the device is ascend-a2:0, but multiply and all other arithmetic run on the CPU alone");
}

}  // namespace
}  // namespace restride::test

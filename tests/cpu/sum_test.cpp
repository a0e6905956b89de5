#include <cmath>

#include "api/front_end.h"
#include "helpers.h"
#include "support/random.h"
#include "support/reference.h"

// The kernels for sums take rows in many shapes, but must add the terms of each total in one order.

namespace restride::test {
namespace {

/// Checks the gradient of `times` copies along the last axis against sums that add one term at a
/// time. The terms vary so much in size that any other order would change some bits.
template <class Total>
void check_tile(DType dtype, std::int64_t rows, std::int64_t width, std::int64_t times) {
  const DType total_dtype = sizeof(Total) == 4 ? DType::kFloat32 : DType::kFloat64;
  Random random(rows * width * times);
  std::vector<double> drawn(rows * times * width);
  for (double& term : drawn)
    term = std::ldexp(random.between(-999, 999) / 7.0, random.between(-14, 2));
  const Tensor seed =
      reference::astype(tensor_of(DType::kFloat64, drawn, {rows, times * width}), dtype);
  const std::vector<Total> terms = cells_of<Total>(reference::astype(seed, total_dtype));
  std::vector<Total> totals(rows * width);
  for (std::int64_t i = 0; i < std::ssize(terms); ++i)
    totals[i / (times * width) * width + i % width] -= terms[i];

  const Value x(Layout(dtype, {rows, width}));
  const front_end::Derivative derivative("test", {x}, {neg(tile(x, {1, times}))}, {0});
  const GuardedTensor input(seed);
  const Plan plan = derivative.backward({input.view.layout});
  const GuardedTensor output(plan.output_layout());
  runner_of(plan)({input.view}, {output.view});
  const Tensor expected = reference::astype(tensor_of(total_dtype, totals, {rows, width}), dtype);
  EXPECT_EQ(difference(expected, read(output.view)), "") << plan.describe();
}

TEST(KernelSum, RowsAreAddedInOrder) {
  for (const std::int64_t width : {1, 2, 3, 4, 7, 8, 13, 40}) {
    for (const std::int64_t times : {6, 23}) {
      for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kFloat16}) {
        check_tile<float>(dtype, 37, width, times);
      }
      check_tile<double>(DType::kFloat64, 37, width, times);
    }
  }
}

TEST(KernelSum, LongRowsAreAddedInOrderInFloat64) {
  check_tile<double>(DType::kFloat32, 19, 1, 1027);
  check_tile<double>(DType::kFloat32, 5, 7, 1027);
}

}  // namespace
}  // namespace restride::test

#include "cuda/cases.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <optional>

#include "api/front_end.h"
#include "support/random_case.h"
#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

/// Sevenths, whose sum depends on the order of its terms. Now and then any bits instead.
Operand random_gradient(Random& random, const Value& output) {
  const Ints shape = to_ints(output.shape());
  Operand gradient = random_input(random_layout(random, output.dtype(), shape, {}), random.bits());
  gradient.placement.margin_bytes = random.pick({0, 0, 0, 1, 2});
  if (random.percent(20)) return gradient;
  Tensor sevenths(DType::kComplex128, shape);
  const auto part = [&] { return static_cast<double>(random.between(-999, 999)) / 7; };
  for (std::int64_t i = 0; i < sevenths.cells(); ++i) {
    const std::complex<double> cell = {part(), part()};
    std::memcpy(sevenths.cell(i), &cell, sizeof cell);
  }
  gradient.tensor = reference::astype(sevenths, output.dtype());
  return gradient;
}

}  // namespace

Operand random_input(const Layout& layout, std::uint64_t seed) {
  Random random(seed);
  return {Value(layout),
          layout,
          {.at_end = false},
          random_tensor(random, layout.dtype, to_ints(layout.shape))};
}

Case case_of(const Plan& cpu_plan, std::vector<Operand> inputs, Slack slack) {
  std::vector<GuardedTensor> memory;
  std::vector<View> input_views;
  for (const Operand& input : inputs) {
    write(input.tensor, memory.emplace_back(input.layout).view);
    input_views.emplace_back(memory.back().view);
  }
  std::vector<MutableView> output_views(cpu_plan.output_count());
  for (std::size_t i = 0; i < output_views.size(); ++i) {
    output_views[i] = memory.emplace_back(cpu_plan.output_layout(i)).view;
  }
  runner_of(cpu_plan)(input_views, output_views);

  Case result = {std::move(inputs), {}, {}, cpu_plan.describe()};
  for (const MutableView& view : output_views) {
    Tensor tensor = read(view);
    std::fill(tensor.slack.begin(), tensor.slack.end(), slack);
    result.outputs.push_back({Value(view.layout), view.layout, {.at_end = false}, tensor});
  }
  return result;
}

bool GradientCase::sums() const { return plan.describe().find(" add") != std::string::npos; }

GradientCase random_gradient_case(std::uint64_t seed, std::vector<DType> dtypes, Device device) {
  const Case chain = random_case(seed, {.dtypes = std::move(dtypes),
                                        .max_operators = 4,
                                        .max_inputs = 20,
                                        .max_bytes = 128 << 10,
                                        .input_strides = kDense});
  std::vector<std::size_t> wanted;
  for (std::size_t i = 0; i < chain.inputs.size(); ++i) {
    const Layout& layout = chain.inputs[i].layout;
    if (!is_integer(layout.dtype) && layout == dense_like(layout)) wanted.push_back(i);
  }
  const auto derivative_on = [&](Device where) {
    return front_end::Derivative("test", values_of(chain.inputs), values_of(chain.outputs), wanted,
                                 where);
  };
  const front_end::Derivative derivative = derivative_on({});
  Random random(seed);
  std::vector<Operand> inputs;
  std::vector<std::optional<Layout>> layouts;
  for (const std::size_t result : derivative.results()) {
    inputs.push_back(random_gradient(random, chain.outputs[result].value));
    layouts.emplace_back(inputs.back().layout);
  }
  for (const std::size_t saved : derivative.saved()) inputs.push_back(chain.inputs[saved]);
  return {case_of(derivative.backward(layouts), std::move(inputs), Slack::kAnyNan),
          derivative_on(device).backward(layouts)};
}

}  // namespace restride::test

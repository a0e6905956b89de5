#pragma once

#include <algorithm>
#include <vector>

#include "support/case.h"
#include "support/random_tensor.h"

namespace restride::test {

/// An input of random cells, on a page boundary.
inline Operand random_input(const Layout& layout, std::uint64_t seed = 0) {
  Random random(seed);
  return {Value(layout),
          layout,
          {.at_end = false},
          random_tensor(random, layout.dtype, to_ints(layout.shape))};
}

/// The case whose right answer is the CPU's, which other tests hold against the reference.
inline Case case_of(const Plan& cpu_plan, std::vector<Operand> inputs, Slack slack = Slack::kNone) {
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

}  // namespace restride::test

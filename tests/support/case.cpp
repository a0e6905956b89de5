#include "support/case.h"

#include <cstdlib>
#include <numeric>

namespace restride::test {
namespace {

std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace

std::vector<Value> values_of(const std::vector<Operand>& operands) {
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) values.push_back(operand.value);
  return values;
}

std::vector<Layout> layouts_of(const std::vector<Operand>& operands) {
  std::vector<Layout> layouts;
  layouts.reserve(operands.size());
  for (const Operand& operand : operands) layouts.push_back(operand.layout);
  return layouts;
}

Plan make_plan(const Case& test_case, Device device) {
  return Plan(values_of(test_case.inputs), values_of(test_case.outputs),
              {.device = device, .output_layouts = layouts_of(test_case.outputs)});
}

Runner runner_of(const Plan& plan) {
  return [plan](Span<View> inputs, Span<MutableView> outputs) {
    if (plan.workspace_bytes() == 0) return plan.run(inputs, outputs);
    // A workspace may have any alignment, and the margin gives it the worst.
    const GuardedBuffer workspace(plan.workspace_bytes(), {.margin_bytes = 63});
    plan.run(inputs, outputs, {workspace.data(), plan.workspace_bytes()});
  };
}

std::string check(const Case& test_case, const Runner& run) {
  std::vector<GuardedTensor> inputs;
  std::vector<View> input_views;
  for (const Operand& operand : test_case.inputs) {
    GuardedTensor& input = inputs.emplace_back(operand.layout, operand.placement);
    write(operand.tensor, input.view);
    input.buffer.protect();
    input_views.emplace_back(input.view);
  }
  std::vector<GuardedTensor> outputs;
  std::vector<MutableView> output_views;
  for (const Operand& operand : test_case.outputs) {
    const GuardedTensor& output = outputs.emplace_back(operand.layout, operand.placement);
    output_views.push_back(output.view);
  }

  run(input_views, output_views);

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::string fault = difference(test_case.outputs[i].tensor, read(outputs[i].view));
    if (fault.empty() && !outputs[i].buffer.is_untouched_around(outputs[i].view)) {
      fault = "memory outside its cells was written";
    }
    if (!fault.empty()) return "output " + std::to_string(i) + ": " + fault;
  }
  return "";
}

std::vector<std::uint64_t> seeds(std::uint64_t count) {
  std::vector<std::uint64_t> result(number_from_environment("RESTRIDE_TEST_CASES", count));
  std::iota(result.begin(), result.end(), number_from_environment("RESTRIDE_TEST_SEED", 0));
  return result;
}

}  // namespace restride::test

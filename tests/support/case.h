#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "restride/plan.h"
#include "support/memory.h"
#include "support/tensor.h"

namespace restride::test {

/// An input with its cells, or an output with the cells that it should get.
struct Operand {
  Value value;
  Layout layout;
  Placement placement;
  Tensor tensor;
};

/// Runs a case on host memory. For a device, copy each view's extent_of() there and back.
using Runner = std::function<void(Span<View> inputs, Span<MutableView> outputs)>;

/// A chain of operators, its data, and the right answer.
struct Case {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// The same work as one call of operators.h. Empty if there is no such call.
  Runner one_shot;
  /// The seed, the layouts and the calls, for a failure's message.
  std::string description;
};

std::vector<Value> values_of(const std::vector<Operand>& operands);
std::vector<Layout> layouts_of(const std::vector<Operand>& operands);
Plan make_plan(const Case& test_case, Device device = {});

/// Runs a CPU plan with a guarded workspace of the size that it asks for.
Runner runner_of(const Plan& plan);

/// Runs the case on read-only inputs and poisoned outputs, all between guard pages. The result is
/// empty if every output is right and its gaps are untouched, and otherwise says what is wrong.
std::string check(const Case& test_case, const Runner& run);

/// The seeds of a property test: `count` of them from 0, unless RESTRIDE_TEST_CASES and
/// RESTRIDE_TEST_SEED give the count and the first.
std::vector<std::uint64_t> seeds(std::uint64_t count);

}  // namespace restride::test

#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "trace/trace.h"

// The functions that rules are written with. Each adds one step to the recipe that is being made.
// Python has already put their arguments into one form.

namespace restride::python {

using PlaceholderArgument = nb::handle_t<Placeholder>;

/// The operators, and what a placeholder can be asked.
void bind_primitives(nb::module_& module);

/// The functions with which a rule says more about its call than what it computes.
void bind_remarks(nb::module_& module);

/// The operations of formulas.
void bind_arithmetic(nb::module_& module);

/// Their numbers. All must belong to one trace.
Recipe::Numbers numbers_of(std::string_view op, Span<nb::handle> placeholders);

/// Adds a step whose one result is `build(operands)`, of `dtype` or else of the first operand's.
/// The result is a view if `place` says so, and `place` looks at the operands.
template <class Build>
nb::object add_step(std::string_view op, Span<nb::handle> operands, Build build,
                    Recipe::Place place = {}, nb::handle dtype = {}) {
  Recipe::Step step = {
      numbers_of(op, operands),
      [build = std::move(build)](Span<Value> values, Chain&, std::vector<Value>& results) {
        results.push_back(build(values));
      }};
  if (place) step.models = step.operands;
  step.place = std::move(place);
  const Placeholder& first = as_placeholder(op, operands[0]);
  const nb::object result_dtype = dtype ? nb::borrow(dtype) : first.dtype();
  return make_placeholder(first.trace, first.trace->add(std::move(step), result_dtype));
}

/// The two values in a cell of packed fp4 follow each other on the last axis. Moving whole cells
/// cannot turn them around, or repeat just one.
void check_pairs_stay_whole(std::string_view op, const Value& x, std::int64_t axis);

}  // namespace restride::python

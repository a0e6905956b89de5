#include <nanobind/stl/string.h>

#include "trace/primitives.h"

namespace restride::python {

void bind_remarks(nb::module_& module) {
  // Recipe documents each of these.
  const auto def_flag = [&](const char* name, bool Recipe::* flag) {
    module.def(name, [flag](const Placeholder& x) { (*x.trace->recipe).*flag = true; });
  };
  def_flag("mark_lenient", &Recipe::is_lenient);
  def_flag("mark_departure", &Recipe::departs);
  def_flag("mark_end_of_pure_chain", &Recipe::ends_pure_chain);
  def_flag("mark_scalars", &Recipe::gives_scalars);
  def_flag("mark_returns_none", &Recipe::returns_none);
  def_flag("mark_masked_write", &Recipe::is_masked_write);
  def_flag("mark_may_fault", &Recipe::may_fault);
  def_flag("mark_view_of_copy", &Recipe::gives_view_of_copy);
  def_flag("mark_c_order", &Recipe::asks_for_c_order);

  module.def("warn", [](const Placeholder& x, nb::object category, std::string message) {
    x.trace->recipe->warnings.push_back({std::move(category), std::move(message)});
  });

  module.def("ask", [](const Placeholder& x, const nb::object& question) {
    nb::object answer = question();
    x.trace->recipe->guards.push_back({question, answer});
    return answer;
  });

  // `x`, but cut off from autograd.
  module.def("detach", [](PlaceholderArgument x) {
    nb::object same = add_step(
        "detach", {x}, [](Span<Value> values) { return values[0]; },
        [](Span<Placement> models, const Value&, std::size_t) { return models[0]; });
    Recipe& recipe = *as_placeholder("detach", x).trace->recipe;
    recipe.needs_gradient.back() = false;
    recipe.detaches = true;
    return same;
  });

  // `cells` have the shape and the dtype of `target`, which is an operand.
  module.def("write", [](const Placeholder& target, PlaceholderArgument cells) {
    const Placeholder& source = as_placeholder("write", cells);
    if (target.number >= target.trace->operands.size() || !source.dtype().equal(target.dtype())) {
      fail(ErrorKind::kType, "write", "the target must be an operand of the result's dtype");
    }
    const auto same = [](Span<Value> values, Chain&, std::vector<Value>& results) {
      results.push_back(values[0]);
    };
    const auto place = [](Span<Placement> models, const Value& result, std::size_t) {
      if (result.shape() != models[0].layout.shape) {
        fail(ErrorKind::kValue, "write", "the target has another shape than the result");
      }
      return Placement{models[0].layout};
    };
    Trace& trace = *target.trace;
    trace.recipe->written_operand = target.number;
    const nb::object& dtype = target.dtype();
    return make_placeholder(target.trace,
                            trace.add({{source.number}, same, {target.number}, place}, dtype));
  });
}

}  // namespace restride::python

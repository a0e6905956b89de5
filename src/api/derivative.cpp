#include <unordered_map>
#include <unordered_set>

#include "api/front_end.h"
#include "core/fail.h"
#include "core/layout.h"
#include "grad/adjoint.h"
#include "grad/sum.h"
#include "grad/tangent.h"
#include "graph/resolve.h"

namespace restride::front_end {
namespace {

const map::Map& map_of(const Value& mapped) {
  return std::get<graph::Mapped>(graph::Node::of(mapped).action).map;
}

const Layout& layout_of(const map::SourcePtr& input) {
  return std::get<map::Input>(input->content).layout;
}

/// A dense layout with its cells in the same order, but of another type.
Layout retyped(Layout layout, DType dtype) {
  for (std::int64_t& stride : layout.strides) stride = stride / layout.dtype.size() * dtype.size();
  layout.dtype = dtype;
  return layout;
}

/// All that the maps read, directly or not.
std::unordered_set<const map::Source*> sources_read(Span<Value> mapped) {
  std::unordered_set<const map::Source*> read;
  std::vector<map::SourcePtr> roots;
  for (const Value& value : mapped) {
    for (const map::Piece& piece : map_of(value).pieces) {
      if (read.insert(piece.source.get()).second) roots.push_back(piece.source);
    }
  }
  for (const map::SourcePtr& source : map::derived_sources(roots)) {
    map::for_each_read(source->content, [&](const map::SourcePtr& own) { read.insert(own.get()); });
  }
  return read;
}

void check_wanted(std::string_view op, std::size_t index, const Layout& layout) {
  if (!grad::is_differentiable(layout.dtype)) {
    fail(ErrorKind::kType, op, "input ", index, " has dtype ", layout.dtype,
         ", which has no gradient");
  }
  if (!is_dense(layout)) {
    fail(ErrorKind::kValue, op, "input ", index, " is ", layout,
         ", but must be dense for its gradient to be planned");
  }
}

}  // namespace

Derivative::Derivative(std::string_view op, Span<Value> inputs, Span<Value> outputs,
                       Span<std::size_t> wanted, Device device)
    : op_(op), device_(device), inputs_(inputs.begin(), inputs.end()) {
  for (map::Map& map : graph::resolve(graph::Order(outputs)))
    outputs_.push_back(graph::mapped(std::move(map)));
  const auto add_variable = [&](std::size_t input, bool magnitude) {
    const grad::Variable variable = {graph::input_of(inputs[input]), magnitude};
    const Layout layout = retyped(layout_of(variable.source), variable.dtype());
    variables_.push_back({input, magnitude, layout});
    return graph::input_of(variable_tangents_.emplace_back(layout));
  };
  std::unordered_map<map::SourcePtr, std::size_t> variable_of_input;
  for (const std::size_t input : wanted) {
    check_wanted(op, input, layout_of(graph::input_of(inputs[input])));
    variable_of_input.emplace(graph::input_of(inputs[input]), variables_.size());
    add_variable(input, false);
  }

  grad::Tangents tangents([&](const grad::Variable& variable) -> map::SourcePtr {
    const auto found = variable_of_input.find(variable.source);
    if (found == variable_of_input.end()) return nullptr;
    return variable.magnitude ? add_variable(variables_[found->second].input, true)
                              : graph::input_of(variable_tangents_[found->second]);
  });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const map::Map& output = map_of(outputs_[i]);
    if (!grad::is_differentiable(output.dtype)) continue;
    std::optional<map::Map> tangent = tangents.of_map(output);
    if (!tangent) {
      tangent = {output.dtype, output.shape, {}};
      const map::SourcePtr zero = grad::zero_source(output.dtype);
      for (const map::Piece& piece : output.pieces) {
        tangent->pieces.push_back(grad::filled(piece, zero));
      }
    }
    results_.push_back(i);
    result_tangents_.push_back(graph::mapped(*std::move(tangent)));
  }
  const auto read = sources_read(result_tangents_);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (read.contains(graph::input_of(inputs[i]).get())) saved_.push_back(i);
  }
}

Plan Derivative::backward(Span<std::optional<Layout>> gradients) const {
  if (gradients.size() != results_.size()) {
    fail(ErrorKind::kValue, op_, "there are ", gradients.size(), " gradients, but ",
         results_.size(), " results");
  }
  std::vector<Value> given;
  std::vector<grad::Seed> seeds;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const std::optional<Layout>& gradient = gradients[i];
    if (!gradient) continue;
    const map::Map& result = map_of(outputs_[results_[i]]);
    if (gradient->dtype != result.dtype || gradient->shape != result.shape) {
      fail(gradient->dtype != result.dtype ? ErrorKind::kType : ErrorKind::kValue, op_,
           "the gradient of output ", results_[i], " is ", *gradient, ", but must be ",
           result.dtype, " ", result.shape);
    }
    seeds.push_back({&result, graph::input_of(given.emplace_back(*gradient))});
  }

  std::vector<grad::Variable> variables;
  variables.reserve(variables_.size());
  for (const Variable& variable : variables_) {
    variables.push_back({graph::input_of(inputs_[variable.input]), variable.magnitude});
  }
  const std::vector<map::SourcePtr> temporaries = grad::adjoint(seeds, variables);
  std::vector<Value> outputs;
  std::vector<Layout> layouts;
  for (std::size_t i = 0; i < temporaries.size(); ++i) {
    layouts.push_back(variables_[i].layout);
    outputs.push_back(graph::mapped(map::view_map(temporaries[i], layouts.back())));
  }
  return plan_of(std::move(given), outputs, std::move(layouts));
}

Plan Derivative::forward() const { return plan_of(variable_tangents_, result_tangents_, {}); }

Plan Derivative::plan_of(std::vector<Value> inputs, Span<Value> outputs,
                         std::vector<Layout> layouts) const {
  for (const std::size_t input : saved_) inputs.push_back(inputs_[input]);
  return make_plan(op_, inputs, outputs, {device_, std::move(layouts)});
}

}  // namespace restride::front_end

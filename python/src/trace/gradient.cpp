#include "trace/gradient.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace restride::python {
namespace {

using front_end::Derivative;

template <class Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<std::size_t>& numbers) {
  std::vector<Item> some;
  some.reserve(numbers.size());
  for (const std::size_t number : numbers) some.push_back(items[number]);
  return some;
}

/// Runs the plans of a Derivative on tensors. Autograd must not be recording.
class Gradient {
 public:
  Gradient(std::string_view op, Device device, const Chain& dense,
           const Program::AutogradNode& node)
      : op_(std::string(op) + " (gradient)"),
        device_(device),
        derivative_(op, dense.inputs, picked(dense.outputs, node.outputs), node.wanted_inputs,
                    device) {
    for (const Derivative::Variable& variable : derivative_.variables()) {
      const nb::object& dtype = dense.input_dtypes[variable.input];
      variable_dtypes_.push_back(variable.magnitude ? dtype.attr("to_real")() : dtype);
      const auto& wanted = node.wanted_inputs;
      variables_.emplace_back(
          std::lower_bound(wanted.begin(), wanted.end(), variable.input) - wanted.begin(),
          variable.magnitude);
    }
    for (const std::size_t result : derivative_.results()) {
      result_dtypes_.push_back(dense.output_dtypes[node.outputs[result]]);
    }
    saved_layouts_ = picked(dense.input_layouts, derivative_.saved());
  }

  const Derivative& derivative() const { return derivative_; }

  /// For each variable: which of the wanted inputs it is of, and whether it is that one's abs.
  const std::vector<std::pair<std::size_t, bool>>& variables() const { return variables_; }

  /// From the results' gradients, of which some but not all may be None, to the variables'.
  nb::object backward(const nb::list& gradients, const nb::tuple& saved) {
    Call call(op_);
    call.key.append(0);
    for (const nb::handle gradient : gradients) {
      call.key.append(gradient.is_none());
      if (!gradient.is_none()) add_tensor(gradient, call);
    }
    return run(call, saved, variable_dtypes_, [&] {
      std::vector<std::optional<Layout>> layouts;
      std::size_t next = 0;
      for (const nb::handle gradient : gradients) {
        layouts.emplace_back();
        if (!gradient.is_none()) layouts.back() = call.library->layout_of(op_, call.inputs[next++]);
      }
      return derivative_.backward(layouts);
    });
  }

  /// From the variables' tangents to the results'.
  nb::object forward(const nb::list& tangents, const nb::tuple& saved) {
    Call call(op_);
    call.key.append(1);
    for (std::size_t i = 0; i < derivative_.variables().size(); ++i) {
      add_in_layout(tangents[i], derivative_.variables()[i].layout, call);
    }
    return run(call, saved, result_dtypes_, [&] { return derivative_.forward(); });
  }

 private:
  void add_tensor(nb::handle tensor, Call& call) const {
    if (!is_tensor(tensor)) {
      fail(ErrorKind::kType, op_, "got " + name_of_type(tensor) + ", but needs a tensor");
    }
    call.add_input(tensor, &tensor_library());
  }

  /// Copies the tensor if it lies otherwise, as it may after a hook on saved tensors.
  void add_in_layout(nb::handle tensor, const Layout& layout, Call& call) const {
    const Library& library = tensor_library();
    const Layout own = library.layout_of(op_, tensor);
    if (own.dtype != layout.dtype || own.shape != layout.shape) {
      fail(ErrorKind::kValue, op_,
           "a tensor is " + own.dtype.name() + " " + text_of(to_tuple(own.shape)) +
               ", but must be " + layout.dtype.name() + " " + text_of(to_tuple(layout.shape)));
    }
    if (own.strides == layout.strides) return add_tensor(tensor, call);
    const nb::object blueprint = library.blueprint(library.dtype_of(tensor), layout, device_);
    add_tensor(library.new_array(op_, blueprint, layout).array.attr("copy_")(tensor), call);
  }

  template <class MakePlan>
  nb::object run(Call& call, const nb::tuple& saved, const std::vector<nb::object>& dtypes,
                 MakePlan make_plan) {
    for (std::size_t i = 0; i < derivative_.saved().size(); ++i) {
      add_in_layout(nb::object(saved[i]), saved_layouts_[i], call);
    }
    call.read_layouts(call.key.mark());
    if (call.device != device_) {
      fail(ErrorKind::kValue, op_, "a gradient is on another device than its tensor");
    }
    std::shared_ptr<Program> program = call.key.find<Program>(programs_);
    if (!program) {
      program = std::make_shared<Program>(call, make_plan(), dtypes);
      call.key.insert(programs_, program, program->held_bytes());
    }
    program->run(call);
    return to_tuple(call.outputs);
  }

  std::string op_;
  Device device_;
  Derivative derivative_;
  std::vector<nb::object> variable_dtypes_;
  std::vector<nb::object> result_dtypes_;
  std::vector<std::pair<std::size_t, bool>> variables_;
  std::vector<Layout> saved_layouts_;
  // Gradients come in few layouts.
  front_end::Cache programs_{{.entries = 16, .bytes = front_end::Cache::kPlans.bytes}};
};

}  // namespace

Program::AutogradNode make_autograd_node(std::string_view op, Device device, const Chain& dense,
                                         std::vector<std::size_t> outputs,
                                         std::vector<std::size_t> wanted_inputs) {
  for (const std::size_t input : wanted_inputs) {
    const DType::Kind kind = dense.inputs[input].dtype().kind();
    if (kind == DType::kOpaque || kind == DType::kFloat4Pair) {
      fail(ErrorKind::kType, op,
           "input " + std::to_string(input) + " requires a gradient, but " +
               text_of(dense.input_dtypes[input]) + " can only be moved");
    }
  }
  Program::AutogradNode node = {{}, std::move(outputs), std::move(wanted_inputs), {}};
  auto gradient = std::make_unique<Gradient>(op, device, dense, node);
  node.saved_inputs = gradient->derivative().saved();
  node.gradient = nb::cast(gradient.release(), nb::rv_policy::take_ownership);
  return node;
}

Program::AutogradNode make_autograd_node(const Trace& trace) {
  const Recipe& recipe = *trace.recipe;
  Chain dense;
  std::vector<std::size_t> wanted_inputs;
  for (const Operand& operand : trace.operands) {
    if (operand.needs_gradient) wanted_inputs.push_back(dense.inputs.size());
    dense.add_input(trace.op, dense_like(operand.layout), operand.dtype);
  }
  const std::vector<Value> values = recipe.build(dense.inputs, dense);
  std::vector<std::size_t> outputs;
  for (const std::size_t number : recipe.results) {
    if (recipe.needs_gradient[number]) outputs.push_back(dense.outputs.size());
    dense.outputs.push_back(values[number]);
    dense.output_dtypes.push_back(recipe.dtypes[number]);
  }
  return make_autograd_node(trace.op, trace.device, dense, std::move(outputs),
                            std::move(wanted_inputs));
}

void bind_gradient(nb::module_& module) {
  nb::class_<Gradient>(module, "Gradient")
      .def("backward", &Gradient::backward)
      .def("forward", &Gradient::forward)
      .def_prop_ro("variables", &Gradient::variables);
}

}  // namespace restride::python

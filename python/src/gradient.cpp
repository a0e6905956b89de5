#include "gradient.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "program.h"

namespace restride::python {
namespace {

using front_end::Derivative;

/// Runs the plans of a Derivative on tensors. Autograd must not be recording.
class Gradient {
 public:
  /// `dense` is a trace on dense layouts.
  Gradient(const Call& call, const Results& dense)
      : op_(std::string(call.op) + " (gradient)"),
        device_(call.device),
        layouts_(dense.trace->layouts),
        derivative_(derive(call, dense)) {
    for (const Derivative::Variable& variable : derivative_.variables()) {
      const nb::object dtype = call.library->dtype_of(call.inputs[variable.input]);
      variable_dtypes_.push_back(variable.magnitude ? dtype.attr("to_real")() : dtype);
    }
    for (const std::size_t result : derivative_.results()) {
      result_dtypes_.push_back(as_placeholder(dense.placeholders[result]).dtype);
    }
    for (std::size_t i = 0; i < dense.placeholders.size(); ++i) {
      if (!dense.trace->needs_gradient[as_placeholder(dense.placeholders[i]).index]) {
        constant_outputs_.push_back(i);
      }
    }
  }

  const Derivative& derivative() const { return derivative_; }

  /// The outputs that do not depend on a wanted input.
  const std::vector<std::size_t>& constant_outputs() const { return constant_outputs_; }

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
  static Derivative derive(const Call& call, const Results& dense) {
    const Trace& trace = *dense.trace;
    std::vector<Value> outputs;
    outputs.reserve(dense.placeholders.size());
    for (const nb::object& item : dense.placeholders) {
      outputs.push_back(as_placeholder(item).value());
    }
    return {
        call.op, {trace.values.data(), trace.layouts.size()}, outputs, call.wanted, call.device};
  }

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
    const nb::object recipe = library.recipe(library.dtype_of(tensor), layout, device_);
    add_tensor(library.new_array(op_, recipe, layout).array.attr("copy_")(tensor), call);
  }

  template <class MakePlan>
  nb::object run(Call& call, const nb::tuple& saved, const std::vector<nb::object>& dtypes,
                 MakePlan make_plan) {
    for (std::size_t i = 0; i < derivative_.saved().size(); ++i) {
      add_in_layout(nb::object(saved[i]), layouts_[derivative_.saved()[i]], call);
    }
    call.read_layouts(call.key.mark());
    if (call.device != device_) {
      fail(ErrorKind::kValue, op_, "a gradient is on another device than its tensor");
    }
    std::shared_ptr<const Program> program = call.key.find<Program>(programs_);
    if (!program) {
      const auto fresh = std::make_shared<Program>(
          call, make_plan(), dtypes, nb::borrow(reinterpret_cast<PyObject*>(&PyTuple_Type)));
      call.key.insert(programs_, fresh);
      program = fresh;
    }
    return program->run(call, 1);
  }

  std::string op_;
  Device device_;
  std::vector<Layout> layouts_;
  Derivative derivative_;
  std::vector<nb::object> variable_dtypes_;
  std::vector<nb::object> result_dtypes_;
  std::vector<std::size_t> constant_outputs_;
  front_end::PlanCache programs_;
};

}  // namespace

nb::object make_gradient(const Call& call, const Results& results) {
  for (const std::size_t index : call.wanted) {
    const DType::Kind kind = results.trace->layouts[index].dtype.kind();
    if (kind == DType::kOpaque || kind == DType::kFloat4Pair) {
      fail(ErrorKind::kType, call.op,
           "input " + std::to_string(index) + " requires a gradient, but " +
               text_of(call.library->dtype_of(call.inputs[index])) + " can only be moved");
    }
  }
  std::vector<Layout> layouts;
  for (const Layout& layout : results.trace->layouts) {
    layouts.push_back(front_end::dense_like(layout));
  }
  const bool is_dense = layouts == results.trace->layouts;
  return nb::cast(new Gradient(call, is_dense ? results : results.replayed(call, layouts)),
                  nb::rv_policy::take_ownership);
}

void bind_gradient(nb::module_& module) {
  nb::class_<Gradient>(module, "Gradient")
      .def("backward", &Gradient::backward)
      .def("forward", &Gradient::forward)
      .def_prop_ro("constant_outputs", &Gradient::constant_outputs)
      .def_prop_ro("results", [](const Gradient& self) { return self.derivative().results(); })
      .def_prop_ro("saved", [](const Gradient& self) { return self.derivative().saved(); })
      .def_prop_ro("variables", [](const Gradient& self) {
        std::vector<std::pair<std::size_t, bool>> variables;
        for (const Derivative::Variable& variable : self.derivative().variables()) {
          variables.emplace_back(variable.input, variable.magnitude);
        }
        return variables;
      });
}

}  // namespace restride::python

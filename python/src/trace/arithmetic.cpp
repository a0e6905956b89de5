#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <unordered_set>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"
#include "arrays/ufuncs.h"
#include "trace/primitives.h"

namespace restride::python {
namespace {

/// The same text, but it lives for good. There are only as many as the libraries have operations.
const char* lasting(const std::string& name) {
  static auto& names = *new std::unordered_set<std::string>();
  return names.insert(name).first->c_str();
}

/// With `may_fault`, the step gives NumPy's floating-point warnings.
nb::object add_computation(Computation computation, const std::vector<nb::handle>& operands,
                           nb::handle dtype, bool may_fault) {
  numbers_of(computation.name, operands);
  const Trace& trace = *as_placeholder(computation.name, operands[0]).trace;
  for (const nb::handle operand : operands) {
    if (trace.device.kind != Device::kCpu ||
        trace.recipe->needs_gradient[as_placeholder(computation.name, operand).number]) {
      PyErr_SetString(PyExc_NotImplementedError,
                      "PyTorch does the arithmetic on a GPU, and where a gradient is needed");
      throw nb::python_error();
    }
  }
  if (may_fault) computation.watched = fault_policy().warned;
  trace.recipe->may_fault |= may_fault;
  const auto build = [computation, cells = trace.library.cell_type(dtype)](Span<Value> values) {
    return front_end::computed(computation, values, cells);
  };
  return add_step(computation.name, operands, build, {}, dtype);
}

nb::object add_call(nb::handle ufunc, const std::vector<nb::handle>& operands,
                    const std::vector<nb::object>& dtypes) {
  const std::string name = text_of(ufunc.attr("__name__"));
  std::optional<Function> function = find_loop(ufunc, dtypes);
  if (!function || operands.size() + 1 != dtypes.size()) {
    fail(ErrorKind::kType, name, "the ufunc has no plain loop for these dtypes");
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Value& operand = as_placeholder(name, operands[i]).value();
    if (operand.dtype() != numpy_library().cell_type(dtypes[i])) {
      fail(ErrorKind::kType, name, "an operand has another dtype than the loop");
    }
    if (operand.shape().empty()) function->scalar_arguments |= 1 << i;
  }
  as_placeholder(name, operands[0]).trace->recipe->calls_loop = true;
  return add_computation({Op::kCall, 0, lasting(name), *function}, operands, dtypes.back(), true);
}

}  // namespace

void bind_arithmetic(nb::module_& module) {
  nb::enum_<Op> ops(module, "Op");
  for (auto number = int(Op::kSqrt); number <= int(Op::kWhere); ++number) {
    const auto op = static_cast<Op>(number);
    ops.value(lasting(text_of(nb::str(name_of(op).data(), name_of(op).size()).attr("upper")())),
              op);
  }
  module.def(
      "compute",
      [](Op op, const std::vector<nb::handle>& operands, nb::handle dtype,
         const std::string& warns_as) {
        const char* name = warns_as.empty() ? name_of(op).data() : lasting(warns_as);
        return add_computation({op, 0, name}, operands, dtype, !warns_as.empty());
      },
      nb::arg("op"), nb::arg("operands"), nb::arg("dtype"), nb::arg("warns_as") = "");
  module.def("call_loop", add_call);
}

}  // namespace restride::python

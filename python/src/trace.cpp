#include "trace.h"

#include <new>
#include <utility>

namespace restride::python {

Trace::Trace(const Call& call, std::vector<Layout> input_layouts)
    : library(call.library),
      device(call.device),
      layouts(std::move(input_layouts)),
      needs_gradient(layouts.size()) {
  values.reserve(layouts.size() + 4);
  for (const Layout& layout : layouts) values.push_back(front_end::placeholder(call.op, layout));
  for (const std::size_t index : call.wanted) needs_gradient[index] = true;
}

void Trace::add(Step step) {
  std::vector<Value> operands;
  operands.reserve(step.operands.size());
  bool any_gradient = false;
  for (const std::size_t index : step.operands) {
    operands.push_back(values[index]);
    any_gradient |= needs_gradient[index];
  }
  if (any_gradient && !is_grad_enabled()) {
    fail(ErrorKind::kType, "fuse",
         "torch.no_grad() cannot be traced; put it around the call of the fused function");
  }
  for (Value& value : step.build(operands)) {
    if (any_gradient && value.dtype() == DType::kFloat8E8M0Fnu) {
      fail(ErrorKind::kType, "astype",
           "dtype is float8_e8m0fnu, which cannot hold a gradient; detach the tensor first");
    }
    const bool is_floating = value.dtype().kind() >= DType::kFloat16;
    needs_gradient.push_back(any_gradient && is_floating);
    values.push_back(std::move(value));
  }
  steps.push_back(std::move(step));
}

bool is_placeholder(nb::handle object) {
  static const nb::handle type = nb::type<Placeholder>();
  return is_instance(object, type) && nb::inst_ready(object);
}

nb::object make_placeholder(nb::handle type, Placeholder placeholder) {
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Placeholder>(object)) Placeholder(std::move(placeholder));
  nb::inst_mark_ready(object);
  return object;
}

const Placeholder& traced(std::string_view op, nb::handle object, const Trace* trace) {
  if (!is_placeholder(object)) {
    fail(ErrorKind::kType, op,
         "a value of type " + name_of_type(object) +
             " does not derive from an array argument of the fused function; pass it as an "
             "argument, as an array");
  }
  const Placeholder& placeholder = as_placeholder(object);
  if (trace != nullptr && placeholder.trace.get() != trace) {
    fail(ErrorKind::kType, op,
         "an array comes from the trace of another call; pass it as an argument");
  }
  return placeholder;
}

std::vector<nb::object> input_placeholders(const std::shared_ptr<Trace>& trace,
                                           const References& arrays) {
  std::vector<nb::object> placeholders;
  placeholders.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    placeholders.push_back(make_placeholder(trace->library->placeholder_type(),
                                            {trace, i, trace->library->dtype_of(arrays[i])}));
  }
  return placeholders;
}

Results::Results(std::string_view op, std::shared_ptr<Trace> trace, nb::handle returned)
    : trace(std::move(trace)) {
  if (PyList_Check(returned.ptr())) {
    pack = nb::borrow(reinterpret_cast<PyObject*>(&PyList_Type));
  } else if (PyTuple_Check(returned.ptr())) {  // Named tuples keep their names.
    pack = nb::getattr(returned, "_make", reinterpret_cast<PyObject*>(&PyTuple_Type));
  }
  if (pack.is_valid()) {
    for (const nb::handle item : returned) placeholders.push_back(nb::borrow(item));
  } else {
    placeholders.push_back(nb::borrow(returned));
  }
  if (placeholders.empty()) fail(ErrorKind::kType, op, "the result is empty, but must hold arrays");
  for (const nb::object& item : placeholders) {
    if (!is_placeholder(item) && library_of(item) == nullptr) {
      fail(ErrorKind::kType, op,
           "a result has type " + name_of_type(item) +
               ", but a fused function must return an array or a tuple of arrays");
    }
    traced(op, item, this->trace.get());
  }
}

Results Results::replayed(const Call& call, std::vector<Layout> layouts) const {
  Results results = *this;
  results.trace = std::make_shared<Trace>(call, std::move(layouts));
  for (const Trace::Step& step : trace->steps) results.trace->add(step);
  results.trace->conversions = trace->conversions;
  results.trace->warnings = trace->warnings;
  for (nb::object& item : results.placeholders) {
    const Placeholder& old = as_placeholder(item);
    item = make_placeholder(item.type(), {results.trace, old.index, old.dtype});
  }
  return results;
}

}  // namespace restride::python

#include "program.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

namespace restride::python {
namespace {

/// Smaller runs take some ten microseconds at most, far less than winning the GIL back may.
constexpr std::int64_t kMinBytesWithoutGil = std::int64_t{256} << 10;

void run_plan(const Plan& plan, const Pointers& inputs, void* const* outputs,
              front_end::Outputs kind) {
  std::optional<nb::gil_scoped_release> released;
  if (plan.bytes_written() >= kMinBytesWithoutGil) released.emplace();
  front_end::run(plan, inputs.data(), outputs, kind);
}

/// Dense, with the axes in memory in `order`.
Layout ordered_layout(const Value& value, Span<std::int64_t> order) {
  Dims extents;
  for (const std::int64_t axis : order) extents.push_back(value.shape()[axis]);
  const Layout dense(value.dtype(), extents);
  Dims strides(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = dense.strides[i];
  return {value.dtype(), value.shape(), strides};
}

/// Checks the results against the call's `out`, and casts them to its dtypes.
void fit_to_out(const Call& call, const std::vector<Layout>& layouts, Results& results) {
  const std::size_t count = results.placeholders.size();
  if (results.pack.is_valid() != PyTuple_Check(call.out.ptr()) || layouts.size() != count) {
    fail(ErrorKind::kType, call.op,
         "out must be " +
             (results.pack.is_valid() ? "a tuple of " + std::to_string(count) + " arrays"
                                      : "one array") +
             ", as the result is");
  }
  bool is_own_trace = false;
  for (std::size_t i = 0; i < count; ++i) {
    const Placeholder& result = as_placeholder(results.placeholders[i]);
    if (result.value().shape() != layouts[i].shape) {
      fail(ErrorKind::kValue, call.op,
           "out has shape " + text_of(to_tuple(layouts[i].shape)) +
               ", but must have the result's shape " + text_of(to_tuple(result.value().shape())));
    }
    const nb::object dtype = nb::borrow(dtype_of(call.outputs[i]));
    if (result.dtype.equal(dtype)) continue;
    // The trace may also be cached for calls that need no cast.
    if (!std::exchange(is_own_trace, true)) results = results.replayed(results.trace->layouts);
    nb::object& item = results.placeholders[i];
    item = item.attr("_rules").attr("cast_for_out")(std::string(call.op), item, dtype);
    traced(call.op, item, results.trace.get());
  }
}

/// Runs the stages, and appends what they make to the call's inputs.
void run_stages(const std::vector<Program::Stage>& stages, Call& call) {
  for (const auto& [plan, conversion, target_layout] : stages) {
    nb::object source;
    if (plan) {
      source = new_array(call.op, conversion.source_dtype, plan->output_layout());
      void* data = data_of(source);
      run_plan(*plan, call.input_data, &data, front_end::Outputs::kFresh);
    } else {
      source = nb::borrow(call.inputs[conversion.source]);
    }
    const nb::object target = new_array(call.op, conversion.target_dtype, target_layout);
    conversion.convert(source, target);
    call.inputs.push_back(target);
    call.input_data.push_back(data_of(target));
  }
}

}  // namespace

void Call::set_out(nb::handle given) {
  if (given.is_none()) return;
  out = given;
  if (PyTuple_Check(out.ptr())) {
    for (const nb::handle item : out) add_output(op, item, outputs);
  } else {
    add_output(op, out, outputs);
  }
}

void Call::read_layouts(Key::Mark mark) {
  key.rewind(mark);
  input_data.clear();
  output_data.clear();
  read_arrays(inputs, key, input_data);
  if (out) {
    key.append(PyTuple_Check(out.ptr()));
    read_arrays(outputs, key, output_data);
  }
}

std::shared_ptr<Program> Program::compile(const Call& call, Results results,
                                          std::vector<Layout> output_layouts,
                                          Span<std::int64_t> order) {
  if (call.out) fit_to_out(call, output_layouts, results);
  const Trace& trace = *results.trace;

  std::vector<Value> inputs(trace.values.data(), trace.values.data() + trace.layouts.size());
  std::vector<Stage> stages;
  for (const Trace::Conversion& conversion : trace.conversions) {
    std::optional<Plan> plan;
    if (conversion.source >= trace.layouts.size()) {
      plan = front_end::make_plan(call.op, inputs, {trace.values[conversion.source]});
    }
    const Value& target = trace.values[conversion.target];
    stages.push_back({std::move(plan), conversion, Layout(target.dtype(), target.shape())});
    inputs.push_back(target);
  }

  std::vector<Value> outputs;
  std::vector<nb::object> dtypes;
  for (const nb::object& item : results.placeholders) {
    const Placeholder& result = as_placeholder(item);
    outputs.push_back(result.value());
    dtypes.push_back(result.dtype);
    if (!call.out && !order.empty() && order.size() == result.value().shape().size()) {
      output_layouts.push_back(ordered_layout(result.value(), order));
    }
  }
  Plan plan =
      front_end::make_plan(call.op, inputs, outputs, {.output_layouts = std::move(output_layouts)});
  return std::make_shared<Program>(Program{{{std::move(plan)}, {}},
                                           std::move(stages),
                                           trace.warnings,
                                           std::move(dtypes),
                                           std::move(results.pack)});
}

nb::object Program::run(Call& call, int stack_level) const {
  for (const auto& [category, message] : warnings) {
    if (PyErr_WarnEx(category.ptr(), message.c_str(), stack_level) < 0) throw nb::python_error();
  }
  run_stages(stages, call);
  if (call.out) {
    run_plan(plan, call.input_data, call.output_data.data(), front_end::Outputs::kGiven);
    return nb::borrow(call.out);
  }

  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    call.outputs.push_back(new_array(call.op, dtypes[i], plan.output_layout(i)));
    call.output_data.push_back(data_of(call.outputs[i]));
  }
  run_plan(plan, call.input_data, call.output_data.data(), front_end::Outputs::kFresh);
  if (!pack.is_valid()) return nb::borrow(call.outputs[0]);
  const nb::object arrays = checked(PyTuple_New(static_cast<Py_ssize_t>(dtypes.size())));
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    PyTuple_SET_ITEM(arrays.ptr(), i, call.outputs[i].inc_ref().ptr());
  }
  return pack(arrays);
}

void bind_program(nb::module_& module) {
  using front_end::Origin;

  nb::class_<Plan>(module, "Plan")
      .def_prop_ro("passes", &Plan::passes)
      .def_prop_ro("workspace_bytes", &Plan::workspace_bytes)
      .def_prop_ro("bytes_read", &Plan::bytes_read)
      .def_prop_ro("bytes_written", &Plan::bytes_written)
      .def("describe", &Plan::describe)
      .def("shape", [](const Plan& plan,
                       std::size_t output) { return to_tuple(plan.output_layout(output).shape); })
      .def("origins",
           [](const Plan& plan, std::size_t output, const std::vector<std::int64_t>& cells) {
             nb::list origins;
             for (const Origin& origin : front_end::origins(plan, output, cells)) {
               const nb::object source =
                   origin.kind == Origin::kInput
                       ? nb::cast(origin.input)
                       : nb::cast(origin.kind == Origin::kConstant ? "constant" : "workspace");
               origins.append(nb::make_tuple(source, origin.piece, origin.changed));
             }
             return origins;
           });

  nb::class_<Program>(module, "Program")
      .def_prop_ro("plan", [](const Program& program) { return program.plan; })
      .def_ro("dtypes", &Program::dtypes)
      .def_prop_ro("is_single", [](const Program& program) { return !program.pack.is_valid(); })
      .def_prop_ro("stages", [](const Program& program) {
        nb::list stages;
        for (const auto& [plan, conversion, layout] : program.stages) {
          stages.append(nb::make_tuple(plan ? nb::cast(Plan(*plan)) : nb::none(),
                                       to_tuple(layout.shape), conversion.source_dtype,
                                       conversion.target_dtype));
        }
        return stages;
      });
}

}  // namespace restride::python

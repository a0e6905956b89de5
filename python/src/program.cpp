#include "program.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "gradient.h"

namespace restride::python {
namespace {

/// Smaller runs take some ten microseconds at most, far less than winning the GIL back may.
constexpr std::int64_t kMinBytesWithoutGil = std::int64_t{256} << 10;

class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    parked_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

void run_plan(const Plan& plan, const Call& call, void* const* outputs, front_end::Outputs kind) {
  if (call.device.kind != Device::kCpu) {
    TensorDeviceContext context(call.op, call.device);
    return front_end::run(plan, call.input_data.data(), outputs, kind, &context);
  }
  std::optional<GilRelease> released;
  if (plan.bytes_written() >= kMinBytesWithoutGil) released.emplace();
  front_end::run(plan, call.input_data.data(), outputs, kind);
}

/// Dense, with the axes in memory in `order`.
Layout ordered_layout(const Value& value, Span<std::int64_t> order) {
  if (order.size() != value.shape().size()) return {value.dtype(), value.shape()};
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
    const nb::object dtype = call.library->dtype_of(call.outputs[i]);
    if (result.dtype.equal(dtype)) continue;
    // The trace may also be cached for calls that need no cast.
    if (!std::exchange(is_own_trace, true)) {
      results = results.replayed(call, results.trace->layouts);
    }
    nb::object& item = results.placeholders[i];
    item = item.attr("_rules").attr("cast_for_out")(std::string(call.op), item, dtype);
    traced(call.op, item, results.trace.get());
  }
}

/// The bytes from an array's lowest to past its highest.
struct Extent {
  std::intptr_t begin;
  std::intptr_t end;
  std::size_t output;
};

void check_outputs_apart(const Plan& plan, const Call& call) {
  detail::SmallVector<Extent, 8> extents;
  for (std::size_t i = 0; i < call.output_data.size(); ++i) {
    const Layout& layout = plan.output_layout(i);
    if (dense_bytes(layout) == 0) continue;
    const auto address = reinterpret_cast<std::intptr_t>(call.output_data[i]);
    Extent extent = {address, address + layout.dtype.size(), i};
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      const std::int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
      (reach < 0 ? extent.begin : extent.end) += reach;
    }
    extents.push_back(extent);
  }
  std::sort(extents.begin(), extents.end(),
            [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
  for (std::size_t a = 0; a < extents.size(); ++a) {
    for (std::size_t b = a + 1; b < extents.size() && extents[b].begin < extents[a].end; ++b) {
      const auto [i, j] = std::minmax(extents[a].output, extents[b].output);
      if (may_share_bytes({call.output_data[i], plan.output_layout(i)},
                          {call.output_data[j], plan.output_layout(j)})) {
        fail(ErrorKind::kValue, call.op,
             "out[" + std::to_string(i) + "] and out[" + std::to_string(j) +
                 "] share memory, but must not overlap");
      }
    }
  }
}

/// Runs the stages, and appends what they make to the call's inputs.
void run_stages(const std::vector<Program::Stage>& stages, Call& call) {
  for (const auto& [plan, conversion, target_layout] : stages) {
    const auto temporary = [&](nb::handle dtype, const Layout& layout) {
      return call.library->new_array(call.op, call.library->recipe(dtype, layout, {}), layout);
    };
    Library::NewArray source;
    if (plan) {
      source = temporary(conversion.source_dtype, plan->output_layout());
      run_plan(*plan, call, &source.data, front_end::Outputs::kFresh);
    } else {
      source.array = nb::borrow(call.inputs[conversion.source]);
    }
    const auto [target, data] = temporary(conversion.target_dtype, target_layout);
    conversion.convert(source.array, target);
    call.inputs.push_back(target);
    call.input_data.push_back(data);
  }
}

}  // namespace

Program::Program(const Call& call, Plan plan, std::vector<nb::object> dtypes, nb::object pack)
    : Key::Entry{{std::move(plan)}, {}}, dtypes(std::move(dtypes)), pack(std::move(pack)) {
  for (std::size_t i = 0; !call.out && i < this->dtypes.size(); ++i) {
    recipes.push_back(
        call.library->recipe(this->dtypes[i], this->plan.output_layout(i), call.device));
  }
}

std::shared_ptr<Program> Program::compile(const Call& call, Results results,
                                          std::vector<Layout> output_layouts, nb::handle order) {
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

  const auto axes =
      order.is_none() ? std::vector<std::int64_t>() : nb::cast<std::vector<std::int64_t>>(order);
  std::vector<Value> outputs;
  std::vector<nb::object> dtypes;
  for (const nb::object& item : results.placeholders) {
    const Placeholder& result = as_placeholder(item);
    outputs.push_back(result.value());
    dtypes.push_back(result.dtype);
    if (!call.out && !axes.empty()) output_layouts.push_back(ordered_layout(result.value(), axes));
  }
  const PlanOptions options = {.device = call.device, .output_layouts = std::move(output_layouts)};
  auto program =
      std::make_shared<Program>(call, front_end::make_plan(call.op, inputs, outputs, options),
                                std::move(dtypes), results.pack);
  program->stages = std::move(stages);
  program->warnings = trace.warnings;
  if (!call.wanted.empty()) program->gradient = make_gradient(call, results);
  return program;
}

nb::object Program::run(Call& call, int stack_level) const {
  for (const auto& [category, message] : warnings) {
    if (PyErr_WarnEx(category.ptr(), message.c_str(), stack_level) < 0) throw nb::python_error();
  }
  run_stages(stages, call);
  if (call.out) {
    if (call.outputs.size() > 1) {
      Dims offsets;
      for (const void* data : call.output_data) {
        offsets.push_back(reinterpret_cast<std::intptr_t>(data) -
                          reinterpret_cast<std::intptr_t>(call.output_data[0]));
      }
      if (offsets != offsets_apart) check_outputs_apart(plan, call);
      offsets_apart = std::move(offsets);
    }
    call.library->will_write(call.outputs);
    run_plan(plan, call, call.output_data.data(), front_end::Outputs::kGiven);
    return nb::borrow(call.out);
  }

  for (std::size_t i = 0; i < recipes.size(); ++i) {
    const auto [array, data] = call.library->new_array(call.op, recipes[i], plan.output_layout(i));
    call.outputs.push_back(array);
    call.output_data.push_back(data);
  }
  run_plan(plan, call, call.output_data.data(), front_end::Outputs::kFresh);
  if (!pack.is_valid() && !gradient.is_valid()) return nb::borrow(call.outputs[0]);
  nb::object arrays = to_tuple(call.outputs);
  if (gradient.is_valid()) arrays = record_for_autograd(gradient, arrays, call.inputs);
  return pack.is_valid() ? pack(arrays) : nb::object(arrays[0]);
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
      .def_prop_ro("gradient",
                   [](const Program& program) {
                     return program.gradient.is_valid() ? program.gradient : nb::none();
                   })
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

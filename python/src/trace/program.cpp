#include "trace/program.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "arrays/ufuncs.h"
#include "trace/trace.h"

namespace restride::python {
namespace {

void run_plan(const Plan& plan, const Call& call, void* const* outputs, front_end::Outputs kind) {
  if (call.device.kind != Device::kCpu) {
    TensorDeviceContext context(call.op, call.device);
    return front_end::run(plan, call.input_data.data(), outputs, kind, &context);
  }
  std::optional<FaultLog> faults;
  if (front_end::watches_faults(plan)) faults.emplace();
  // A ufunc's loop may ask for the GIL, on any thread, and leave an error.
  const bool calls_loops = front_end::calls_functions(plan);
  {
    const GilRelease released(calls_loops || plan.bytes_written() >= kMinBytesWithoutGil);
    front_end::run(plan, call.input_data.data(), outputs, kind, nullptr,
                   faults ? &*faults : nullptr);
  }
  if (calls_loops && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (faults && faults->kinds() != 0) warn_of(*faults);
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

/// Runs them, and appends what they make to the call's inputs.
void run_numpy_passes(const std::vector<Program::NumpyPass>& passes, Call& call) {
  for (const auto& [plan, input, source_layout, target_layout, conversion] : passes) {
    const auto temporary = [&](nb::handle dtype, const Layout& layout) {
      return call.library->new_array(call.op, call.library->blueprint(dtype, layout, {}), layout);
    };
    Library::NewArray source;
    if (plan) {
      source = temporary(conversion.source_dtype, source_layout);
      run_plan(*plan, call, &source.data, front_end::Outputs::kFresh);
    } else {
      source.array =
          numpy_view({}, conversion.source_dtype, source_layout, call.input_data[input], false);
    }
    const auto [target, data] = temporary(conversion.target_dtype, target_layout);
    conversion.convert(source.array, target);
    call.inputs.push_back(target);
    call.input_data.push_back(data);
  }
}

void record_for_autograd(const Program::AutogradNode& node, Call& call) {
  const auto picked = [](const References& arrays, const std::vector<std::size_t>& numbers) {
    References some;
    for (const std::size_t number : numbers) some.push_back(arrays[number]);
    return to_tuple(some);
  };
  const CompilerPause pause;
  torch_support("record")(node.gradient, picked(call.outputs, node.outputs),
                          picked(call.inputs, node.saved_inputs),
                          *picked(call.inputs, node.wanted_inputs));
}

Plan plan_of(const Call& call, const Chain& chain, std::vector<Layout> layouts) {
  const PlanOptions options = {.device = call.device, .output_layouts = std::move(layouts)};
  if (chain.conversions.empty()) {
    return front_end::make_plan(call.op, chain.inputs, chain.outputs, options);
  }
  std::vector<Value> inputs = chain.inputs;
  for (const Chain::Conversion& conversion : chain.conversions) inputs.push_back(conversion.target);
  return front_end::make_plan(call.op, inputs, chain.outputs, options);
}

}  // namespace

std::vector<Recipe::Warning> fit_to_out(const Call& call, bool is_single, Chain& chain) {
  const std::size_t count = chain.outputs.size();
  if (is_single == PyTuple_Check(call.out.ptr()) || call.outputs.size() != count) {
    fail(ErrorKind::kType, call.op,
         "out must be " +
             (is_single ? "one array" : "a tuple of " + std::to_string(count) + " arrays") +
             ", as the result is");
  }
  std::vector<Recipe::Warning> warnings;
  for (std::size_t i = 0; i < count; ++i) {
    Value& result = chain.outputs[i];
    const Dims shape = call.library->layout_of(call.op, call.outputs[i]).shape;
    if (result.shape() != shape) {
      fail(ErrorKind::kValue, call.op,
           "out has shape " + text_of(to_tuple(shape)) + ", but must have the result's shape " +
               text_of(to_tuple(result.shape())));
    }
    const nb::object dtype = call.library->dtype_of(call.outputs[i]);
    if (chain.output_dtypes[i].equal(dtype)) continue;
    const auto cast = std::make_shared<Trace>(
        call.op, *call.library, call.device,
        std::vector<Operand>{{chain.output_dtypes[i], {result.dtype(), result.shape()}}});
    Trace::run_rule(cast, [&](const std::vector<nb::object>& x) {
      return x[0].attr("dtypes").attr("cast_for_out")(std::string(call.op), x[0], dtype);
    });
    result = cast->recipe->build({result}, chain)[cast->recipe->results[0]];
    chain.output_dtypes[i] = dtype;
    warnings.insert(warnings.end(), cast->recipe->warnings.begin(), cast->recipe->warnings.end());
  }
  return warnings;
}

Program::Program(const Call& call, Plan plan, std::vector<nb::object> dtypes)
    : plan(std::move(plan)), dtypes(std::move(dtypes)) {
  for (std::size_t i = 0; !call.out && i < this->dtypes.size(); ++i) {
    blueprints.push_back(
        call.library->blueprint(this->dtypes[i], this->plan.output_layout(i), call.device));
  }
}

Program::Program(const Call& call, const Chain& chain, std::vector<Layout> layouts)
    : Program(call, plan_of(call, chain, std::move(layouts)), chain.output_dtypes) {
  if (chain.conversions.empty()) return;
  std::vector<Value> inputs = chain.inputs;
  for (const Chain::Conversion& conversion : chain.conversions) {
    const auto is_source = [&](const Value& input) {
      return front_end::same(input, conversion.source);
    };
    const std::size_t input =
        std::find_if(chain.inputs.begin(), chain.inputs.end(), is_source) - chain.inputs.begin();
    NumpyPass& pass = numpy_passes.emplace_back(NumpyPass{
        {}, input, {}, {conversion.target.dtype(), conversion.target.shape()}, conversion});
    if (input < chain.inputs.size()) {
      pass.source_layout = chain.input_layouts[input];
    } else {
      pass.source_layout =
          pass.plan.emplace(front_end::make_plan(call.op, inputs, {conversion.source}))
              .output_layout();
    }
    inputs.push_back(conversion.target);
  }
}

void Program::run(Call& call) const {
  run_numpy_passes(numpy_passes, call);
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
    call.library->will_write(call.op, call.outputs);
    return run_plan(plan, call, call.output_data.data(), front_end::Outputs::kGiven);
  }

  for (std::size_t i = 0; i < blueprints.size(); ++i) {
    const auto [array, data] =
        call.library->new_array(call.op, blueprints[i], plan.output_layout(i));
    call.outputs.push_back(array);
    call.output_data.push_back(data);
  }
  run_plan(plan, call, call.output_data.data(), front_end::Outputs::kFresh);
  for (const AutogradNode& node : autograd_nodes) record_for_autograd(node, call);
}

std::size_t Program::held_bytes() const {
  // A gradient keeps the chain once more, and soon a plan of its own.
  return sizeof(Program) + front_end::held_bytes(plan) * (autograd_nodes.empty() ? 1 : 3);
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
      .def("origins", [](const Plan& plan, std::size_t output,
                         const std::vector<std::int64_t>& cells) {
        nb::list origins;
        for (const Origin& origin : front_end::origins(plan, output, cells)) {
          const nb::object source = origin.kind == Origin::kInput
                                        ? nb::cast(origin.input)
                                        : nb::cast(origin.kind == Origin::kConstant  ? "constant"
                                                   : origin.kind == Origin::kFormula ? "formula"
                                                                                     : "workspace");
          origins.append(nb::make_tuple(source, origin.piece, origin.changed));
        }
        return origins;
      });

  nb::class_<Program>(module, "Program")
      .def_prop_ro("plan", [](const Program& program) { return program.plan; })
      .def_ro("dtypes", &Program::dtypes)
      .def_prop_ro("gradient",
                   [](const Program& program) { return program.autograd_nodes.at(0).gradient; })
      .def_prop_ro("numpy_passes", [](const Program& program) {
        nb::list passes;
        for (const Program::NumpyPass& pass : program.numpy_passes) {
          passes.append(nb::make_tuple(pass.plan ? nb::cast(Plan(*pass.plan)) : nb::none(),
                                       to_tuple(pass.target_layout.shape),
                                       pass.conversion.source_dtype, pass.conversion.target_dtype));
        }
        return passes;
      });
}

}  // namespace restride::python

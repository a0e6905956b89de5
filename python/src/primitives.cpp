// The library's operators on placeholders. Python has already put their arguments into one form.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <utility>

#include "trace.h"

namespace restride::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Operand = nb::handle_t<Placeholder>;

DType cell_type(nb::handle dtype) {
  return (is_tensor_dtype(dtype) ? tensor_library() : numpy_library()).cell_type(dtype);
}

/// The two values in a cell of packed fp4 follow each other on the last axis. Moving whole cells
/// cannot turn them around, or repeat just one.
void check_pairs_stay_whole(std::string_view op, const Value& x, std::int64_t axis) {
  const auto rank = static_cast<std::int64_t>(x.shape().size());
  if (x.dtype() == DType::kFloat4Pair && (axis == -1 || axis == rank - 1)) {
    fail(ErrorKind::kValue, op,
         "x has dtype float4_e2m1fn_x2, which packs two values into each cell of its last axis, "
         "so that axis cannot be reversed, mirrored or edge-padded");
  }
}

/// A placeholder of the same library as `x` for the value at `index`.
nb::object result_at(nb::handle x, std::size_t index, nb::handle dtype = {}) {
  const Placeholder& operand = as_placeholder(x);
  return make_placeholder(x.type(),
                          {operand.trace, index, dtype ? nb::borrow(dtype) : operand.dtype});
}

/// Adds a step to the trace of `operands`, and returns the index of its first result.
std::size_t record(std::string_view op, Span<nb::handle> operands, Trace::Build build) {
  if (operands.empty()) fail(ErrorKind::kValue, op, "got no inputs, but needs at least one");
  Trace& trace = *traced(op, operands[0]).trace;
  Trace::Step step{{}, std::move(build)};
  for (const nb::handle operand : operands) {
    step.operands.push_back(traced(op, operand, &trace).index);
  }
  const std::size_t index = trace.values.size();
  trace.add(std::move(step));
  return index;
}

template <class Build>
nb::object apply_to_all(std::string_view op, Span<nb::handle> operands, Build build,
                        nb::handle dtype = {}) {
  const std::size_t index = record(op, operands, [build = std::move(build)](Span<Value> values) {
    return std::vector<Value>{build(values)};
  });
  return result_at(operands[0], index, dtype);
}

template <class Build>
nb::object apply(nb::handle x, Build build, nb::handle dtype = {}) {
  return apply_to_all(
      "fuse", {x}, [build = std::move(build)](Span<Value> values) { return build(values[0]); },
      dtype);
}

nb::list apply_split(nb::handle x, Trace::Build build) {
  const std::size_t first = record("split", {x}, std::move(build));
  const std::size_t end = as_placeholder(x).trace->values.size();
  nb::list parts;
  for (std::size_t index = first; index < end; ++index) parts.append(result_at(x, index));
  return parts;
}

/// Binds an operator that takes a list of integers.
void def_with_integers(nb::module_& module, const char* name,
                       Value (*op)(const Value&, Span<std::int64_t>)) {
  module.def(name, [op](Operand x, Integers integers) {
    return apply(x,
                 [op, integers = std::move(integers)](const Value& v) { return op(v, integers); });
  });
}

void def_join(nb::module_& module, const char* name,
              Value (*op)(Span<Value>, std::int64_t, std::optional<DType>)) {
  module.def(name, [=](const std::vector<nb::handle>& inputs, std::int64_t axis) {
    return apply_to_all(name, inputs, [=](Span<Value> values) { return op(values, axis, {}); });
  });
}

/// Integers beyond int64 saturate, which slices alike.
std::optional<std::int64_t> slice_field(PyObject* field, const char* name) {
  if (field == Py_None) return std::nullopt;
  if (!PyIndex_Check(field)) {
    fail(ErrorKind::kType, "slice",
         std::string(name) + " is " + nb::repr(field).c_str() + ", but must be an integer or None");
  }
  const Py_ssize_t value = PyNumber_AsSsize_t(field, nullptr);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

nb::object apply_slice(Operand x, const std::vector<nb::slice>& slices, Integers axes) {
  std::vector<Range> ranges;
  ranges.reserve(slices.size());
  for (const nb::slice& item : slices) {
    const auto* fields = reinterpret_cast<PySliceObject*>(item.ptr());
    ranges.push_back({slice_field(fields->start, "a start"), slice_field(fields->stop, "a stop"),
                      slice_field(fields->step, "a step").value_or(1)});
  }
  return apply(x, [ranges = std::move(ranges), axes = std::move(axes)](const Value& v) {
    Value result = slice(v, ranges, axes);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::int64_t axis = axes.empty() ? static_cast<std::int64_t>(i) : axes[i];
      if (ranges[i].step < 0) check_pairs_stay_whole("slice", v, axis);
    }
    return result;
  });
}

Scalar to_scalar(nb::handle value) {
  PyObject* object = value.ptr();
  if (PyBytes_Check(object)) {
    return Scalar::from_bytes(PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
  }
  if (PyComplex_Check(object)) {
    return std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  }
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  std::int64_t integer = 0;
  if (nb::try_cast(value, integer)) return integer;
  return nb::cast<std::uint64_t>(value);
}

nb::object apply_pad(Operand x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pairs,
                     PadMode mode,
                     const std::vector<std::pair<nb::object, nb::object>>& constants) {
  std::vector<PadWidth> widths;
  widths.reserve(pairs.size());
  for (const auto& [before, after] : pairs) widths.push_back({before, after});
  std::vector<PadValue> values;
  values.reserve(constants.size());
  for (const auto& [before, after] : constants) {
    values.push_back({to_scalar(before), to_scalar(after)});
  }
  return apply(x, [widths = std::move(widths), mode, values = std::move(values)](const Value& v) {
    Value result = pad(v, widths, mode, values);
    const bool moves_whole_cells = mode == PadMode::kConstant || mode == PadMode::kWrap;
    if (!moves_whole_cells && !widths.empty() &&
        (widths.back().before > 0 || widths.back().after > 0)) {
      check_pairs_stay_whole("pad", v, -1);
    }
    return result;
  });
}

nb::object apply_conversion(Operand x, const nb::object& dtype, const nb::object& convert) {
  const DType cells = cell_type(dtype);
  nb::object result =
      apply(x, [cells](const Value& v) { return Value(Layout(cells, v.shape())); }, dtype);
  const Placeholder& source = as_placeholder(x);
  source.trace->conversions.push_back(
      {source.index, as_placeholder(result).index, source.dtype, dtype, convert});
  return result;
}

bool is_opaque(nb::handle dtype) { return cell_type(dtype).kind() == DType::kOpaque; }

}  // namespace

void bind_primitives(nb::module_& module) {
  nb::class_<Placeholder>(module, "Placeholder")
      .def_prop_ro("shape", [](const Placeholder& x) { return to_tuple(x.value().shape()); })
      .def_prop_ro("ndim", [](const Placeholder& x) { return x.value().shape().size(); })
      .def_ro("dtype", &Placeholder::dtype)
      .def_prop_ro("_device", [](const Placeholder& x) {
        return std::pair(x.trace->device.kind == Device::kCuda, x.trace->device.index);
      });

  nb::enum_<PadMode>(module, "PadMode")
      .value("CONSTANT", PadMode::kConstant)
      .value("EDGE", PadMode::kEdge)
      .value("REFLECT", PadMode::kReflect)
      .value("SYMMETRIC", PadMode::kSymmetric)
      .value("WRAP", PadMode::kWrap);

  def_join(module, "concat", concat);
  def_join(module, "stack", stack);
  def_with_integers(module, "flip", [](const Value& x, Span<std::int64_t> axes) {
    for (const std::int64_t axis : axes) check_pairs_stay_whole("flip", x, axis);
    return flip(x, axes);
  });
  def_with_integers(module, "tile", tile);
  def_with_integers(module, "transpose", transpose);
  def_with_integers(module, "broadcast_to", broadcast_to);
  def_with_integers(module, "reshape", reshape);
  module.def("slice", apply_slice);
  module.def("pad", apply_pad);
  module.def("dynamic_slice", [](Operand x, Operand starts, const Integers& sizes) {
    return apply_to_all("dynamic_slice", {x, starts},
                        [sizes](Span<Value> v) { return dynamic_slice(v[0], v[1], sizes); });
  });
  module.def("split", [](Operand x, std::int64_t sections, std::int64_t axis) {
    return apply_split(x, [=](Span<Value> v) { return split(v[0], sections, axis); });
  });
  module.def("split_at", [](Operand x, const Integers& points, std::int64_t axis) {
    return apply_split(x, [=](Span<Value> v) { return split_at(v[0], points, axis); });
  });
  module.def("roll", [](Operand x, const Integers& shifts, const Integers& axes) {
    return apply(x, [=](const Value& v) { return roll(v, shifts, axes); });
  });
  module.def("repeat", [](Operand x, std::int64_t count, std::int64_t axis) {
    return apply(x, [=](const Value& v) { return repeat(v, count, axis); });
  });
  module.def("neg", [](Operand x) { return apply(x, [](const Value& v) { return neg(v); }); });
  module.def("abs", [](Operand x, nb::handle dtype) {
    return apply(x, [](const Value& v) { return abs(v); }, dtype);
  });
  module.def("astype", [](Operand x, nb::handle dtype) {
    return apply(x, [cells = cell_type(dtype)](const Value& v) { return astype(v, cells); }, dtype);
  });
  module.def("convert", apply_conversion);
  module.def("warn", [](const Placeholder& x, nb::object category, std::string message) {
    x.trace->warnings.push_back({std::move(category), std::move(message)});
  });

  module.def("is_opaque", is_opaque);
  module.def("has_cast", [](nb::handle from, nb::handle to) {
    return !is_opaque(from) && !is_opaque(to) &&
           front_end::has_cast(cell_type(from), cell_type(to));
  });
  module.def("check_traced", [](const char* op, const nb::list& operands) {
    for (const nb::handle operand : operands) traced(op, operand);
  });
}

}  // namespace restride::python

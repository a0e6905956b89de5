#include "trace/primitives.h"

#include "core/dtype_traits.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>

#include "arrays/call.h"
#include "trace/memory_order.h"
#include "trace/selection.h"

namespace restride::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Array = PlaceholderArgument;

DType cell_type(nb::handle dtype) {
  return (is_tensor_dtype(dtype) ? tensor_library() : numpy_library()).cell_type(dtype);
}

/// add_step() for `build(x)`. If `view` is given, the result lies at `view(x's placement, result)`.
template <class Build, class View = std::nullptr_t>
nb::object add_unary(nb::handle x, Build build, const View& view = nullptr, nb::handle dtype = {}) {
  Recipe::Place place;
  if constexpr (!std::is_null_pointer_v<View>) {
    place = [view](Span<Placement> models, const Value& result, std::size_t) {
      return view(models[0], result);
    };
  }
  return add_step(
      "fuse", {x}, [build = std::move(build)](Span<Value> values) { return build(values[0]); },
      std::move(place), dtype);
}

/// `start_of(part, result)` is where a part starts on the axis.
template <class Build, class StartOf>
nb::list add_split(nb::handle x, std::int64_t axis, const Build& build, const StartOf& start_of) {
  const Placeholder& whole = as_placeholder("split", x);
  const auto build_parts = [build](Span<Value> values, Chain&, std::vector<Value>& results) {
    for (Value& part : build(values[0])) results.push_back(std::move(part));
  };
  const auto place = [=](Span<Placement> models, const Value& result, std::size_t part) {
    const std::int64_t extent = models[0].layout.shape[axis];
    const std::int64_t start = start_of(static_cast<std::int64_t>(part), result.shape()[axis]);
    return sliced(models[0], axis, start < 0 ? std::max<std::int64_t>(start + extent, 0) : start,
                  result.shape()[axis], 1);
  };
  nb::list parts;
  const nb::object dtype = whole.dtype();
  for (std::size_t number =
           whole.trace->add({{whole.number}, build_parts, {whole.number}, place}, dtype);
       number < whole.trace->values.size(); ++number) {
    parts.append(make_placeholder(whole.trace, number));
  }
  return parts;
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

nb::object add_slice(Array x, const std::vector<nb::slice>& slices, const Integers& axes) {
  std::vector<Range> ranges;
  ranges.reserve(slices.size());
  for (const nb::slice& item : slices) {
    const auto* fields = reinterpret_cast<PySliceObject*>(item.ptr());
    ranges.push_back({slice_field(fields->start, "a start"), slice_field(fields->stop, "a stop"),
                      slice_field(fields->step, "a step").value_or(1)});
  }
  const auto axis_of = [axes](std::size_t i) {
    return axes.empty() ? static_cast<std::int64_t>(i) : axes[i];
  };
  const auto build = [=](const Value& v) {
    Value result = slice(v, ranges, axes);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      if (ranges[i].step < 0) check_pairs_stay_whole("slice", v, axis_of(i));
    }
    return result;
  };
  return add_unary(x, build, [=](Placement view, const Value&) {
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const Py_ssize_t step = std::max(ranges[i].step, -PY_SSIZE_T_MAX);
      Py_ssize_t start = ranges[i].start.value_or(step > 0 ? 0 : PY_SSIZE_T_MAX);
      Py_ssize_t stop = ranges[i].stop.value_or(step > 0 ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN);
      const Py_ssize_t count =
          PySlice_AdjustIndices(view.layout.shape[axis_of(i)], &start, &stop, step);
      view = sliced(std::move(view), axis_of(i), start, count, step);
    }
    return view;
  });
}

nb::object add_flip(Array x, const Integers& axes) {
  const auto build = [axes](const Value& v) {
    for (const std::int64_t axis : axes) check_pairs_stay_whole("flip", v, axis);
    return flip(v, axes);
  };
  return add_unary(x, build, [axes](Placement view, const Value& result) {
    for (const std::int64_t axis : axes) {
      view = sliced(std::move(view), axis, result.shape()[axis] - 1, result.shape()[axis], -1);
    }
    return view;
  });
}

/// Drops and adds axes of one cell. `axes` is as with_axes() takes it, and rises.
nb::object add_axes_of_one(Array x, const Integers& axes) {
  const auto build = [axes](const Value& v) {
    Dims shape;
    for (const std::int64_t axis : axes) shape.push_back(axis == kNewAxis ? 1 : v.shape()[axis]);
    return reshape(v, shape);
  };
  return add_unary(x, build,
                   [axes](const Placement& view, const Value&) { return with_axes(view, axes); });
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

nb::object add_pad(Array x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pairs,
                   PadMode mode, const std::vector<std::pair<nb::object, nb::object>>& constants) {
  std::vector<PadWidth> widths;
  widths.reserve(pairs.size());
  for (const auto& [before, after] : pairs) widths.push_back({before, after});
  std::vector<PadValue> values;
  values.reserve(constants.size());
  for (const auto& [before, after] : constants) {
    values.push_back({to_scalar(before), to_scalar(after)});
  }
  return add_unary(
      x, [widths = std::move(widths), mode, values = std::move(values)](const Value& v) {
        Value result = pad(v, widths, mode, values);
        const bool moves_whole_cells = mode == PadMode::kConstant || mode == PadMode::kWrap;
        if (!moves_whole_cells && !widths.empty() &&
            (widths.back().before > 0 || widths.back().after > 0)) {
          check_pairs_stay_whole("pad", v, -1);
        }
        return result;
      });
}

/// `counts_back`: a negative index counts from the back. If not, it is an error.
nb::object add_take(const Placeholder& x, const Placeholder& indices, std::size_t axis,
                    bool counts_back) {
  // Indices that the recipe itself computes are left to the check in the plan.
  const bool is_operand = indices.number < x.trace->operands.size();
  if (x.trace->recipe->needs_gradient[x.number] || x.trace->device.kind != Device::kCpu ||
      (!is_operand && !counts_back)) {
    PyErr_SetString(PyExc_NotImplementedError,
                    "restride gathers only on the CPU, and where no gradient is needed");
    throw nb::python_error();
  }
  const auto build = [=, operand = indices.number](Span<Value> values, Chain& chain,
                                                   std::vector<Value>& results) {
    results.push_back(take(values[0], values[1], static_cast<std::int64_t>(axis)));
    const std::int64_t extent = values[0].shape()[axis];
    if (is_operand) chain.index_uses.push_back({operand, {counts_back ? -extent : 0, extent}});
  };
  x.trace->recipe->ends_pure_chain = true;
  // A copy, since adding to the trace may move the dtypes that it holds.
  const nb::object dtype = nb::borrow(x.dtype());
  return make_placeholder(x.trace, x.trace->add({{x.number, indices.number}, build}, dtype));
}

/// An array of one value, in the library of `like`. Without a shape it has that of `like`.
nb::object add_full(const Placeholder& like, const std::optional<Integers>& shape, nb::handle dtype,
                    nb::handle value) {
  like.trace->recipe->reads_layouts |= !shape;
  const Dims extents = shape ? Dims(shape->begin(), shape->end()) : like.value().shape();
  const auto build = [=, cells = cell_type(dtype), scalar = to_scalar(value)](
                         Span<Value>, Chain&, std::vector<Value>& results) {
    results.push_back(front_end::filled("full", cells, extents, scalar));
  };
  return make_placeholder(like.trace, like.trace->add({{}, build}, dtype));
}

/// The same cells as a new array, whose order in memory follows from those of `models`.
nb::object add_fresh(Array x, MemoryOrder order, const std::vector<nb::handle>& models,
                     std::optional<std::int64_t> new_axis) {
  const auto place = [=](Span<Placement> placements, const Value& result, std::size_t) {
    std::vector<Layout> layouts;
    layouts.reserve(placements.size());
    for (const Placement& model : placements) {
      Layout& layout = layouts.emplace_back(model.layout);
      if (!new_axis) continue;
      Dims axes;
      for (std::int64_t axis = 0; axis < std::ssize(layout.shape); ++axis) axes.push_back(axis);
      axes.insert(axes.begin() + *new_axis, kNewAxis);
      layout = with_axes(model, axes).layout;
    }
    return Placement{ordered_layout(result.dtype(), result.shape(), order, layouts)};
  };
  const auto same = [](Span<Value> values, Chain&, std::vector<Value>& results) {
    results.push_back(values[0]);
  };
  const Placeholder& cells = as_placeholder("fuse", x);
  const nb::object dtype = cells.dtype();
  const Recipe::Numbers numbers = models.empty() ? Recipe::Numbers() : numbers_of("fuse", models);
  return make_placeholder(cells.trace,
                          cells.trace->add({{cells.number}, same, numbers, place}, dtype));
}

nb::object add_number(const Placeholder& like, const NumberPlaceholder& number,
                      const std::vector<nb::object>& dtypes) {
  Recipe::NumberUse use = {number.number, {}};
  for (const nb::object& dtype : dtypes) use.dtypes.push_back(cell_type(dtype));
  const auto is_number = [](DType dtype) { return is_castable(dtype.kind()); };
  if (like.trace->device.kind != Device::kCpu || dtypes.empty() ||
      !std::all_of(use.dtypes.begin(), use.dtypes.end(), is_number)) {
    PyErr_SetString(PyExc_NotImplementedError,
                    "restride takes numbers only for the usual dtypes, and on the CPU");
    throw nb::python_error();
  }
  const auto build = [dtype = dtypes.back(), cells = use.dtypes.back()](
                         Span<Value>, Chain& chain, std::vector<Value>& results) {
    results.push_back(chain.add_input("fuse", Layout(cells, Dims(0)), dtype));
  };
  like.trace->recipe->number_uses.push_back(std::move(use));
  return make_placeholder(like.trace, like.trace->add({{}, build}, dtypes.back()));
}

nb::object add_index(Array x, nb::handle index) {
  const Placeholder& whole = as_placeholder("index", x);
  whole.trace->recipe->reads_layouts = true;
  Selection selection;
  switch (selection.read(index, whole.value().shape())) {
    case Selection::Verdict::kBasic: break;
    case Selection::Verdict::kNotBasic:
      PyErr_SetString(PyExc_NotImplementedError,
                      "the index is more than slices, integers and one list or array of integers");
      throw nb::python_error();
    case Selection::Verdict::kInvalid:
      throw nb::index_error(("index: " + text_of(nb::repr(index)) + " does not fit the shape " +
                             text_of(to_tuple(whole.value().shape())))
                                .c_str());
  }
  const auto build = [=](const Value& v) {
    if (selection.reverses_last_axis()) check_pairs_stay_whole("slice", v, -1);
    return selection.of(v);
  };
  return add_unary(x, build,
                   [=](const Placement& view, const Value&) { return selection.of(view); });
}

nb::object add_conversion(const Placeholder& x, const nb::object& dtype,
                          const nb::object& convert) {
  const auto build = [=, source_dtype = x.dtype(), cells = cell_type(dtype)](
                         Span<Value> values, Chain& chain, std::vector<Value>& results) {
    results.emplace_back(Layout(cells, values[0].shape()));
    chain.conversions.push_back({values[0], results.back(), source_dtype, dtype, convert});
  };
  x.trace->recipe->converts = true;
  return make_placeholder(x.trace, x.trace->add({{x.number}, build}, dtype));
}

bool is_opaque(nb::handle dtype) { return cell_type(dtype).kind() == DType::kOpaque; }

void bind_placeholder(nb::module_& module) {
  const auto layout_of = [](const Placeholder& x) -> const Layout& {
    x.trace->recipe->reads_layouts = true;
    return x.placement().layout;
  };
  nb::class_<Placeholder>(module, "Placeholder")
      .def_prop_ro("shape", [=](const Placeholder& x) { return to_tuple(layout_of(x).shape); })
      .def_prop_ro("strides", [=](const Placeholder& x) { return to_tuple(layout_of(x).strides); })
      .def_prop_ro("ndim", [](const Placeholder& x) { return x.value().shape().size(); })
      .def_prop_ro("dtype", &Placeholder::dtype)
      .def_prop_ro(
          "needs_gradient",
          [](const Placeholder& x) -> bool { return x.trace->recipe->needs_gradient[x.number]; })
      .def_prop_ro("is_scalar",
                   [](const Placeholder& x) {
                     return x.number < x.trace->operands.size() &&
                            x.trace->operands[x.number].is_scalar;
                   })
      .def_prop_ro("gpu",
                   [](const Placeholder& x) {
                     const Device device = x.trace->device;
                     return device.kind == Device::kCuda ? std::optional(device.index)
                                                         : std::nullopt;
                   })
      .def_prop_ro("out_dtype", [](const Placeholder& x) {
        return x.trace->out_dtype.is_valid() ? x.trace->out_dtype : nb::none();
      });
  nb::class_<NumberPlaceholder>(module, "Number").def_ro("kind", &NumberPlaceholder::kind);
  module.def("can_view", [=](const Placeholder& x, const Integers& shape) {
    return reshaped({layout_of(x)}, reshape(x.value(), shape).shape()).has_value();
  });
  module.def("lies_in", [=](const Placeholder& x, MemoryOrder order) {
    const Layout& own = layout_of(x);
    const Layout dense = ordered_layout(own.dtype, own.shape, order, {own});
    for (std::size_t axis = 0; axis < own.shape.size(); ++axis) {
      if (own.shape[axis] != 1 && own.strides[axis] != dense.strides[axis]) {
        return cell_count(own.shape) == 0 && order != MemoryOrder::kTorchChannelsLast;
      }
    }
    return true;
  });
}

void bind_views(nb::module_& module) {
  module.attr("NEW_AXIS") = kNewAxis;
  module.def("index", add_index, nb::arg("x"), nb::arg("index").none());
  module.def("slice", add_slice);
  module.def("flip", add_flip);
  module.def("with_axes", add_axes_of_one);
  module.def("transpose", [](Array x, const Integers& axes) {
    return add_unary(
        x, [=](const Value& v) { return transpose(v, axes); },
        [=](const Placement& view, const Value&) { return with_axes(view, axes); });
  });
  module.def("reshape", [](Array x, const Integers& shape) {
    return add_unary(
        x, [=](const Value& v) { return reshape(v, shape); },
        [](const Placement& view, const Value& result) {
          return reshaped(view, result.shape())
              .value_or(Placement{{result.dtype(), result.shape()}});
        });
  });
  module.def("broadcast_to", [](Array x, const Integers& shape) {
    return add_unary(
        x, [=](const Value& v) { return broadcast_to(v, shape); },
        [](const Placement& view, const Value& result) { return broadcast(view, result.shape()); });
  });
  module.def("unfold", [](Array x, std::size_t axis, std::int64_t size, std::int64_t step) {
    return add_unary(
        x, [=](const Value& v) { return front_end::unfolded(v, std::int64_t(axis), size, step); },
        [=](const Placement& view, const Value&) { return unfolded(view, axis, size, step); });
  });
  module.def("read_only", [](Array x) {
    return add_unary(
        x, [](const Value& v) { return v; },
        [](Placement view, const Value&) {
          view.is_read_only = true;
          return view;
        });
  });
  module.def("split", [](Array x, std::int64_t sections, std::size_t axis) {
    return add_split(
        x, std::int64_t(axis),
        [=](const Value& v) { return split(v, sections, std::int64_t(axis)); },
        [](std::int64_t part, std::int64_t size) { return part * size; });
  });
  module.def("split_at", [](Array x, const Integers& points, std::size_t axis) {
    return add_split(
        x, std::int64_t(axis),
        [=](const Value& v) { return split_at(v, points, std::int64_t(axis)); },
        [=](std::int64_t part, std::int64_t) { return part > 0 ? points[part - 1] : 0; });
  });
}

void bind_copies(nb::module_& module) {
  nb::enum_<PadMode>(module, "PadMode")
      .value("CONSTANT", PadMode::kConstant)
      .value("EDGE", PadMode::kEdge)
      .value("REFLECT", PadMode::kReflect)
      .value("SYMMETRIC", PadMode::kSymmetric)
      .value("WRAP", PadMode::kWrap);

  module.def("fresh", add_fresh, nb::arg("x"), nb::arg("order") = MemoryOrder::kC,
             nb::arg("models") = std::vector<nb::handle>(), nb::arg("new_axis") = nb::none());
  module.def("full", add_full, nb::arg("like"), nb::arg("shape").none(), nb::arg("dtype"),
             nb::arg("value"));
  module.def("concat", [](const std::vector<nb::handle>& inputs, std::int64_t axis) {
    return add_step("concat", inputs, [=](Span<Value> values) { return concat(values, axis); });
  });
  module.def("stack", [](const std::vector<nb::handle>& inputs, std::int64_t axis) {
    return add_step("stack", inputs, [=](Span<Value> values) { return stack(values, axis); });
  });
  module.def("pad_stack", [](const std::vector<nb::handle>& inputs, const Integers& shape,
                             nb::handle value) {
    return add_step("pad_stack", inputs, [shape, scalar = to_scalar(value)](Span<Value> values) {
      return pad_stack(values, shape, scalar);
    });
  });
  module.def("take", add_take, nb::arg("x"), nb::arg("indices"), nb::arg("axis"),
             nb::arg("counts_back") = true);
  module.def("number", add_number);
  module.def("pad", add_pad);
  module.def("dynamic_slice", [](Array x, Array starts, const Integers& sizes) {
    as_placeholder("dynamic_slice", x).trace->recipe->saves_operand = true;
    return add_step("dynamic_slice", {x, starts},
                    [sizes](Span<Value> v) { return dynamic_slice(v[0], v[1], sizes); });
  });
  module.def("neg", [](Array x) { return add_unary(x, [](const Value& v) { return neg(v); }); });
  module.def("abs", [](Array x, nb::handle dtype) {
    as_placeholder("abs", x).trace->recipe->saves_operand = true;
    return add_unary(x, [](const Value& v) { return abs(v); }, nullptr, dtype);
  });
  module.def("astype", [](Array x, nb::handle dtype) {
    return add_unary(
        x, [cells = cell_type(dtype)](const Value& v) { return astype(v, cells); }, nullptr, dtype);
  });
  module.def("convert", add_conversion);
}

/// The copies whose arguments are arrays, integers and lists of integers. `_core.pyi` gives them
/// all one type, so a new one needs no line there.
void bind_plain_copies(nb::module_ module) {
  module.def("fixed_slice", [](Array x, const Integers& starts, const Integers& sizes) {
    return add_unary(x, [=](const Value& v) { return front_end::fixed_slice(v, starts, sizes); });
  });
  module.def("roll", [](Array x, const Integers& shifts, const Integers& axes) {
    return add_unary(x, [=](const Value& v) { return roll(v, shifts, axes); });
  });
  module.def("tile", [](Array x, const Integers& counts) {
    return add_unary(x, [=](const Value& v) { return tile(v, counts); });
  });
  module.def("repeat", [](Array x, std::int64_t count, std::int64_t axis) {
    return add_unary(x, [=](const Value& v) { return repeat(v, count, axis); });
  });
}

}  // namespace

void check_pairs_stay_whole(std::string_view op, const Value& x, std::int64_t axis) {
  const auto rank = static_cast<std::int64_t>(x.shape().size());
  if (x.dtype() == DType::kFloat4Pair && (axis == -1 || axis == rank - 1)) {
    fail(ErrorKind::kValue, op,
         "x has dtype float4_e2m1fn_x2, which packs two values into each cell of its last axis, "
         "so that axis cannot be reversed, mirrored or edge-padded");
  }
}

Recipe::Numbers numbers_of(std::string_view op, Span<nb::handle> placeholders) {
  if (placeholders.empty()) {
    fail(ErrorKind::kValue, op, "there are 0 inputs, but at least one is needed");
  }
  Recipe::Numbers numbers;
  numbers.reserve(placeholders.size());
  const Trace* trace = as_placeholder(op, placeholders[0]).trace.get();
  for (const nb::handle object : placeholders) {
    const Placeholder& placeholder = as_placeholder(op, object);
    if (placeholder.trace.get() != trace) fail(ErrorKind::kType, op, "an input is of another call");
    numbers.push_back(placeholder.number);
  }
  return numbers;
}

void bind_primitives(nb::module_& module) {
  bind_placeholder(module);
  bind_views(module);
  bind_copies(module);
  bind_plain_copies(module.def_submodule("copies"));
  bind_arithmetic(module);
  module.def("is_opaque", is_opaque);
  module.def("has_cast", [](nb::handle from, nb::handle to) {
    return !is_opaque(from) && !is_opaque(to) &&
           front_end::has_cast(cell_type(from), cell_type(to));
  });
}

}  // namespace restride::python

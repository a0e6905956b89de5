#include "calls/direct_join.h"

#include <optional>

namespace restride::python {
namespace {

using front_end::DirectJoin;

bool read_integer(PyObject* object, std::int64_t& integer) {
  if (!PyLong_CheckExact(object)) return false;
  int overflow = 0;
  integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

/// The options of a concat or a stack are the axis, the dtype and the rule for casts.
bool read_axis(Span<PyObject*> options, std::int64_t& axis) {
  return options.size() == 3 && read_integer(options[0], axis) && options[1] == Py_None &&
         PyUnicode_CheckExact(options[2]) &&
         PyUnicode_CompareWithASCIIString(options[2], "same_kind") == 0;
}

/// The options of a padded stack are the shape and the constant.
bool pad(DirectJoin& join, Span<PyObject*> options) {
  if (options.size() != 2) return false;
  Dims shape;
  if (PyObject* given = options[0]; given != Py_None) {
    if (!PyTuple_CheckExact(given) && !PyList_CheckExact(given)) return false;
    shape.resize(PySequence_Fast_GET_SIZE(given));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!read_integer(PySequence_Fast_GET_ITEM(given, axis), shape[axis])) return false;
    }
    if (shape.empty()) return false;
  }
  if (PyFloat_CheckExact(options[1])) return join.pad_to(shape, PyFloat_AS_DOUBLE(options[1]));
  std::int64_t integer = 0;
  return read_integer(options[1], integer) && join.pad_to(shape, integer);
}

/// Where to write the result, if `out` suits it. Else null.
void* data_of_out(const Call& call, nb::handle dtype, const Layout& result) {
  ArrayFacts facts;
  if (PyTuple_Check(call.out.ptr()) || !call.library->locate(call.outputs[0], facts) ||
      !dtype.is(facts.dtype) || facts.device != Device{}) {
    return nullptr;
  }
  const Layout own = call.library->layout_of(call.op, call.outputs[0]);
  return own.shape == result.shape && is_c_order(own) ? facts.data : nullptr;
}

}  // namespace

nb::object join_directly(JoinKind kind, Call& call, Span<PyObject*> options) {
  const Library& library = *call.library;
  std::int64_t axis = 0;
  if (!call.wanted.empty() || (kind != JoinKind::kPadStack && !read_axis(options, axis))) return {};
  const nb::object dtype = library.dtype_of(call.inputs[0]);
  DirectJoin join(kind, library.cell_type(dtype), call.inputs.size(), axis);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    ArrayFacts facts;
    if (!library.locate(call.inputs[i], facts) || !dtype.is(facts.dtype) ||
        facts.device != Device{} ||
        !join.add(facts.data, {facts.shape, static_cast<std::size_t>(facts.rank)}, facts.strides,
                  facts.stride_unit)) {
      return {};
    }
  }
  if (kind == JoinKind::kPadStack && !pad(join, options)) return {};
  const std::optional<Layout> layout = join.finish();
  if (!layout) return {};

  Library::NewArray result;
  if (call.out) {
    result = {nb::borrow(call.out), data_of_out(call, dtype, *layout)};
    if (result.data == nullptr || join.overlaps(result.data)) return {};
    library.will_write(call.op, call.outputs);
  } else {
    result = library.new_array(call.op, library.blueprint(dtype, *layout, {}), *layout);
  }
  const GilRelease released(dense_bytes(*layout) >= kMinBytesWithoutGil);
  join.run(result.data);
  return std::move(result.array);
}

}  // namespace restride::python

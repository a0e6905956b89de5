#include "arrays/ufuncs.h"

#include <algorithm>
#include <utility>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
// Only the layout of a ufunc is needed, and none of NumPy's functions.
#define NO_IMPORT
#include <numpy/ndarraytypes.h>
#include <numpy/ufuncobject.h>

namespace restride::python {
namespace {

struct FaultName {
  Fault fault;
  const char* setting;
  const char* description;
};

constexpr FaultName kFaultNames[] = {{kDivideByZero, "divide", "divide by zero"},
                                     {kOverflow, "over", "overflow"},
                                     {kInvalid, "invalid", "invalid value"}};

bool is_text(nb::handle object, const char* text) {
  return PyUnicode_Check(object.ptr()) && PyUnicode_CompareWithASCIIString(object.ptr(), text) == 0;
}

FaultPolicy read_errstate() {
  const nb::object settings = nb::module_::import_("numpy").attr("geterr")();
  FaultPolicy policy = {.is_strict = !is_text(settings["under"], "ignore")};
  for (const FaultName& name : kFaultNames) {
    const nb::object action = settings[name.setting];
    if (is_text(action, "warn")) policy.warned |= name.fault;
    policy.is_strict |= !is_text(action, "warn") && !is_text(action, "ignore");
  }
  return policy;
}

/// np.geterr() takes longer than a small ufunc does. NumPy keeps its settings in a context
/// variable, as an object that never changes, so they are read again only when that is another
/// object.
FaultPolicy errstate() {
  static const nb::handle variable =
      nb::getattr(nb::module_::import_("numpy._core.umath"), "_extobj_contextvar", nb::none())
          .release();
  static PyObject* last_settings = nullptr;
  static FaultPolicy last_policy;
  if (!PyContextVar_CheckExact(variable.ptr())) return read_errstate();
  PyObject* current = nullptr;
  if (PyContextVar_Get(variable.ptr(), nullptr, &current) != 0) throw nb::python_error();
  nb::object settings = nb::steal(current);
  if (current == nullptr) return read_errstate();
  if (current != last_settings) {
    last_policy = read_errstate();
    Py_XDECREF(std::exchange(last_settings, settings.release().ptr()));
  }
  return last_policy;
}

enum class Filtered { kShown, kIgnored, kMayRaise };

/// What the warning filters do with a RuntimeWarning, whatever its text and its place.
Filtered filtered() {
  static const nb::handle module = nb::module_::import_("warnings").release();
  static const nb::handle name = PyUnicode_InternFromString("filters");
  const nb::object filters = checked(PyObject_GetAttr(module.ptr(), name.ptr()));
  if (!PyList_Check(filters.ptr())) return Filtered::kMayRaise;
  bool may_be_shown = false;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(filters.ptr()); ++i) {
    const nb::handle filter = PyList_GET_ITEM(filters.ptr(), i);
    if (!PyTuple_Check(filter.ptr()) || PyTuple_GET_SIZE(filter.ptr()) != 5)
      return Filtered::kMayRaise;
    const nb::handle category = item_of(filter, 2);
    if (!category.is(PyExc_RuntimeWarning) && !category.is(PyExc_Warning) &&
        !category.is(PyExc_Exception) && !PyTuple_Check(category.ptr())) {
      continue;
    }
    if (is_text(item_of(filter, 0), "error")) return Filtered::kMayRaise;
    may_be_shown |= !is_text(item_of(filter, 0), "ignore");
    const bool takes_all = item_of(filter, 1).is_none() && item_of(filter, 3).is_none() &&
                           PyObject_Not(item_of(filter, 4).ptr()) == 1 &&
                           !PyTuple_Check(category.ptr());
    if (takes_all) return may_be_shown ? Filtered::kShown : Filtered::kIgnored;
  }
  return Filtered::kShown;
}

}  // namespace

std::optional<Function> find_loop(nb::handle ufunc, Span<nb::object> dtypes) {
  if (!ufunc.type().is(nb::module_::import_("numpy").attr("ufunc"))) return std::nullopt;
  const auto& table = *reinterpret_cast<PyUFuncObject*>(ufunc.ptr());
  if (table.core_enabled != 0 || table.nout != 1 || table.nargs != std::ssize(dtypes))
    return std::nullopt;
  const auto is_number_of = [](const nb::object& dtype, char number) {
    return nb::cast<int>(dtype.attr("num")) == number;
  };
  for (std::ptrdiff_t i = 0; i < table.ntypes && table.functions != nullptr; ++i) {
    if (table.functions[i] != nullptr &&
        std::equal(dtypes.begin(), dtypes.end(), table.types + i * table.nargs, is_number_of)) {
      return Function{table.functions[i], table.data != nullptr ? table.data[i] : nullptr};
    }
  }
  return std::nullopt;
}

FaultPolicy fault_policy() {
  FaultPolicy policy = errstate();
  if (policy.warned == 0) return policy;
  const Filtered verdict = filtered();
  if (verdict == Filtered::kIgnored) policy.warned = 0;
  policy.is_strict |= verdict == Filtered::kMayRaise;
  return policy;
}

void warn_of(const FaultLog& faults) {
  faults.for_each([](const char* operation, std::uint8_t found) {
    for (const FaultName& name : kFaultNames) {
      if ((found & name.fault) == 0) continue;
      const nb::str text = nb::str("{} encountered in {}").format(name.description, operation);
      if (PyErr_WarnEx(PyExc_RuntimeWarning, text.c_str(), 1) == 0) continue;
      if (PyErr_ExceptionMatches(PyExc_RuntimeWarning) == 0) throw nb::python_error();
      // The filter that makes it an error came after the operation, or that would not have waited.
      PyErr_Clear();
      nb::module_::import_("warnings")
          .attr("showwarning")(text, nb::handle(PyExc_RuntimeWarning), "<fused function>", 0);
    }
  });
}

}  // namespace restride::python

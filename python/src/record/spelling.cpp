#include "record/spelling.h"

namespace restride::python {
namespace {

std::size_t positional_count(const OwnedArguments& arguments) {
  return arguments.items.size() -
         (arguments.names.is_valid() ? PyTuple_GET_SIZE(arguments.names.ptr()) : 0);
}

}  // namespace

Arguments::Arguments(PyObject* const* items, std::size_t count, PyObject* keyword_names)
    : positional(items, count) {
  for (Py_ssize_t i = 0; keyword_names != nullptr && i < PyTuple_GET_SIZE(keyword_names); ++i) {
    names.push_back(PyTuple_GET_ITEM(keyword_names, i));
    values.push_back(items[count + i]);
  }
}

Arguments::Arguments(nb::handle tuple, nb::handle dict)
    : positional(&PyTuple_GET_ITEM(tuple.ptr(), 0), PyTuple_GET_SIZE(tuple.ptr())) {
  if (!dict || !PyDict_Check(dict.ptr())) return;
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict.ptr(), &position, &name, &value);) {
    names.push_back(name);
    values.push_back(value);
  }
}

nb::handle Arguments::keyword(const char* name) const {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (PyUnicode_CompareWithASCIIString(names[i], name) == 0) return values[i];
  }
  return {};
}

nb::handle Arguments::take_keyword(const char* name) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (PyUnicode_CompareWithASCIIString(names[i], name) != 0) continue;
    const nb::handle value = values[i];
    names.erase(&names[i]);
    values.erase(&values[i]);
    return value;
  }
  return {};
}

nb::object Arguments::keyword_names() const {
  if (names.empty()) return {};
  References held;
  for (PyObject* name : names) held.push_back(name);
  return to_tuple(held);
}

nb::object OwnedArguments::call(nb::handle function) const {
  return checked(parked_at_exit([&] {
    return PyUnicode_Check(function.ptr())
               ? PyObject_VectorcallMethod(function.ptr(), items.data(), positional_count(*this),
                                           names.ptr())
               : PyObject_Vectorcall(function.ptr(), items.data(), positional_count(*this),
                                     names.ptr());
  }));
}

nb::object OwnedArguments::call(const Spelling& spelling) const {
  if (!spelling.is_reflected || items.size() != 2) return call(spelling.function);
  OwnedArguments swapped;
  swapped.items.push_back(items[1]);
  swapped.items.push_back(items[0]);
  return swapped.call(spelling.function);
}

}  // namespace restride::python

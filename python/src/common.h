#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "api/front_end.h"

namespace restride::python {

namespace nb = nanobind;

[[noreturn]] inline void fail(ErrorKind kind, std::string_view op, const std::string& message) {
  throw Error(kind, std::string(op) + ": " + message);
}

inline std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

inline std::string name_of_type(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Takes over what a function of the C API returned, and throws if it failed.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline nb::handle item_of(nb::handle tuple, Py_ssize_t index) {
  return PyTuple_GET_ITEM(tuple.ptr(), index);
}

inline nb::tuple to_tuple(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(checked(PyTuple_New(Py_ssize_t(dims.size()))).release());
  for (std::size_t i = 0; i < dims.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(dims[i]).release().ptr());
  }
  return tuple;
}

/// A list of strong references that allocates nothing for the usual few.
class References {
 public:
  References() = default;
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References() { truncate(0); }

  void push_back(nb::handle object) {
    items_.push_back(object.ptr());
    Py_INCREF(object.ptr());
  }

  void truncate(std::size_t size) {
    for (std::size_t i = size; i < items_.size(); ++i) Py_DECREF(items_[i]);
    items_.resize(size);
  }

  void reserve(std::size_t capacity) { items_.reserve(capacity); }
  std::size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  nb::handle operator[](std::size_t i) const { return items_[i]; }

 private:
  detail::SmallVector<PyObject*, 8> items_;
};

inline bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

inline nb::tuple to_tuple(const References& items) {
  auto tuple = nb::steal<nb::tuple>(checked(PyTuple_New(Py_ssize_t(items.size()))).release());
  for (std::size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, items[i].inc_ref().ptr());
  }
  return tuple;
}

/// An interpreter that is exiting ends a daemon thread, when that asks for the GIL, by unwinding
/// its stack. Destructors must not touch Python then, so the thread stops here instead, for good.
template <class Body>
auto parked_at_exit(Body body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

/// Calls Python code, which may give up the GIL.
inline nb::object call_python(nb::handle function, nb::handle args, nb::handle kwargs = {}) {
  return checked(
      parked_at_exit([&] { return PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()); }));
}

/// Turns the exception in flight into Python's.
void set_python_error() noexcept;

/// The `tp_call` slot of a bound class. It spares each call nanobind's overload resolution.
template <class Callable>
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* kwargs) noexcept {
  try {
    if (!nb::inst_ready(self)) fail(ErrorKind::kType, name_of_type(self), "not initialised");
    return parked_at_exit(
        [&] { return nb::inst_ptr<Callable>(self)->call(args, kwargs).release().ptr(); });
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

void bind_fused(nb::module_& module);
void bind_gradient(nb::module_& module);
void bind_numpy(nb::module_& module);
void bind_operator(nb::module_& module);
void bind_order(nb::module_& module);
void bind_primitives(nb::module_& module);
void bind_program(nb::module_& module);

}  // namespace restride::python

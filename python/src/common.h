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

inline nb::handle as_object(const void* python_object) {
  return static_cast<PyObject*>(const_cast<void*>(python_object));
}

inline PyTypeObject* as_type(nb::handle type) {
  return reinterpret_cast<PyTypeObject*>(type.ptr());
}

/// Whether a function that takes no arguments returns something true.
inline bool holds(nb::handle question) {
  const nb::object answer = checked(PyObject_CallNoArgs(question.ptr()));
  return !answer.is(Py_False) && PyObject_IsTrue(answer.ptr()) == 1;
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
  PyObject* const* data() const { return items_.data(); }

 private:
  detail::SmallVector<PyObject*, 8> items_;
};

inline bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), as_type(type));
}

inline nb::tuple to_tuple(const References& items) {
  auto tuple = nb::steal<nb::tuple>(checked(PyTuple_New(Py_ssize_t(items.size()))).release());
  for (std::size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, items[i].inc_ref().ptr());
  }
  return tuple;
}

/// A tuple of the same class as `model`, such as a named one, without running its constructor.
inline nb::object tuple_like(nb::handle model, const References& items) {
  nb::object plain = to_tuple(items);
  if (PyTuple_CheckExact(model.ptr())) return plain;
  // The tuples that C code defines, such as PyTorch's results, take their items as one sequence.
  if (nb::hasattr(model.type(), "n_sequence_fields")) return model.type()(plain);
  nb::object twin =
      checked(PyTuple_Type.tp_new(Py_TYPE(model.ptr()), nb::make_tuple(plain).ptr(), nullptr));
  if (nb::hasattr(model, "__dict__")) twin.attr("__dict__").attr("update")(model.attr("__dict__"));
  return twin;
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

/// Smaller runs take some ten microseconds at most, far less than winning the GIL back may.
inline constexpr std::int64_t kMinBytesWithoutGil = std::int64_t{256} << 10;

/// Lets other threads run for as long as it lives, if that `is_wanted`.
class GilRelease {
 public:
  explicit GilRelease(bool is_wanted) : thread_(is_wanted ? PyEval_SaveThread() : nullptr) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    if (thread_ != nullptr) parked_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

/// Calls Python code, which may give up the GIL.
inline nb::object call_python(nb::handle function, nb::handle args, nb::handle kwargs = {}) {
  return checked(
      parked_at_exit([&] { return PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()); }));
}

/// Turns the exception in flight into Python's.
void set_python_error() noexcept;

/// Runs the body of a function that Python calls directly, and gives what the C API expects.
template <class Body>
PyObject* as_c_function(Body body) noexcept {
  try {
    return parked_at_exit([&] { return nb::object(body()).release().ptr(); });
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

/// The `tp_call` slot of a bound class. It spares each call nanobind's overload resolution.
template <class Callable>
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* kwargs) noexcept {
  return as_c_function([&] {
    if (!nb::inst_ready(self)) fail(ErrorKind::kType, name_of_type(self), "not initialised");
    return nb::inst_ptr<Callable>(self)->call(args, kwargs);
  });
}

}  // namespace restride::python

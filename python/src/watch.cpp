#include "watch.h"

#include <algorithm>

#include "call.h"

namespace restride::python {
namespace {

/// How many items of containers are compared for one watched value. Past that, a container
/// counts as unchanged while it is the same object.
constexpr Py_ssize_t kMaxWatchedItems = 256;

nb::handle partial_type;  // functools.partial

bool is_dict_subclass(nb::handle object) {
  return PyDict_Check(object.ptr()) && !PyDict_CheckExact(object.ptr());
}

/// Keys what a function's code names. A fused function found there is followed in turn.
class Watcher {
 public:
  explicit Watcher(Key& key) : key_(key) {}

  void watch(const Watched& function, nb::handle args, nb::handle kwargs) {
    if (std::find(followed_.begin(), followed_.end(), &function) != followed_.end()) return;
    followed_.push_back(&function);
    for (const nb::handle global : function.globals) {
      PyObject* value = PyDict_GetItem(item_of(global, 0).ptr(), item_of(global, 1).ptr());
      append(follow(nb::borrow(value), item_of(global, 2)));
    }
    for (const nb::handle cell : function.cells) {
      append(follow(nb::steal(PyCell_Get(item_of(cell, 0).ptr())), item_of(cell, 1)));
    }
    for (const nb::handle attribute : function.attributes) {
      const Py_ssize_t position = PyLong_AsSsize_t(item_of(attribute, 0).ptr());
      nb::handle owner;
      if (args && position < PyTuple_GET_SIZE(args.ptr())) {
        owner = item_of(args, position);
      } else if (kwargs) {
        owner = PyDict_GetItem(kwargs.ptr(), item_of(attribute, 1).ptr());
      }
      if (!owner) continue;
      // The argument itself is in the key already, but such a dict only by its identity.
      const nb::handle path = item_of(attribute, 2);
      if (PyTuple_GET_SIZE(path.ptr()) == 0 ? is_dict_subclass(owner)
                                            : is_item(item_of(path, 0)) || !is_keyed_whole(owner)) {
        append(follow(nb::borrow(owner), path));
      }
    }
    followed_.pop_back();
  }

 private:
  static bool is_item(nb::handle step) { return PyTuple_Check(step.ptr()); }

  static bool is_plain_container(nb::handle value) {
    return PyTuple_Check(value.ptr()) || PyList_CheckExact(value.ptr()) ||
           PyDict_CheckExact(value.ptr());
  }

  static bool is_keyed_whole(nb::handle argument) {
    PyObject* object = argument.ptr();
    return library_of(argument) != nullptr || PyTuple_Check(object) || PyList_Check(object) ||
           PyDict_CheckExact(object) || PyUnicode_CheckExact(object);
  }

  /// Null if reading it fails. If the function does read it, the trace fails likewise.
  static nb::object follow(nb::object value, nb::handle path) {
    for (Py_ssize_t i = 0; value.is_valid() && i < PyTuple_GET_SIZE(path.ptr()); ++i) {
      const nb::handle step = item_of(path, i);
      if (is_item(step) && !is_plain_container(value)) return {};
      value = nb::steal(is_item(step) ? PyObject_GetItem(value.ptr(), item_of(step, 0).ptr())
                                      : PyObject_GetAttr(value.ptr(), step.ptr()));
      // An array's own attributes may be new arrays each time.
      if (value.is_valid() && is_item(step) && library_of(value) != nullptr) return {};
      if (value.is_valid()) continue;
      if (!PyErr_ExceptionMatches(PyExc_Exception)) throw nb::python_error();
      PyErr_Clear();
    }
    return value;
  }

  void append(nb::handle value) {
    if (!value) return key_.append(0);
    Py_ssize_t budget = kMaxWatchedItems;
    append_item(value, budget);
  }

  void append_item(nb::handle value, Py_ssize_t& budget) {
    PyObject* object = value.ptr();
    if (PyModule_CheckExact(object) || PyFunction_Check(object)) {
      return key_.append_by_identity(value);
    }
    if (key_.append_atom(value)) return;
    const Py_ssize_t size = PyTuple_Check(object) || PyList_Check(object) ? Py_SIZE(object)
                            : PyDict_Check(object)                        ? PyDict_Size(object)
                            : PySet_Check(object)                         ? PySet_Size(object)
                                                                          : 1;
    if (size > budget) return key_.append_by_identity(value);
    if (PySet_Check(object) || is_dict_subclass(value)) {
      key_.append_by_identity(value);
      return append_item(
          checked(PySet_Check(object) ? PySequence_Tuple(object) : PyDict_Copy(object)), budget);
    }
    budget -= size;
    if (key_.append_container(value, [&](nb::handle item) { append_item(item, budget); })) return;

    // Reading a method makes a new object each time, so it is keyed by its parts.
    if (PyMethod_Check(object)) {
      append_bound(PyMethod_GET_FUNCTION(object),
                   checked(PyTuple_Pack(1, PyMethod_GET_SELF(object))), budget);
    } else if (PyCFunction_Check(object) && PyCFunction_GET_SELF(object) != nullptr) {
      key_.append_address(reinterpret_cast<PyCFunctionObject*>(object)->m_ml);
      append_item(PyCFunction_GET_SELF(object), budget);
    } else if (is_instance(value, partial_type)) {
      append_bound(nb::getattr(value, "func"), nb::tuple(nb::getattr(value, "args")), budget);
      append_item(nb::getattr(value, "keywords"), budget);
    } else if (is_tensor(value)) {  // It may lend its dtype, or serve as a slice's bound.
      key_.append_by_identity(value);
      for (const char* name : {"_version", "dtype", "device", "shape"}) {
        append(nb::getattr(value, name, nb::none()));
      }
    } else if (std::string_view(Py_TYPE(object)->tp_name) == "torch.device") {
      key_.append_by_equality(value);  // Each read of `.device` makes a new one.
    } else {
      append_callable(value, {});
    }
  }

  void append_bound(nb::handle callable, nb::handle args, Py_ssize_t& budget) {
    key_.append_address(&PyMethod_Type);
    append_callable(callable, args);
    append_item(args, budget);
  }

  void append_callable(nb::handle value, nb::handle args) {
    key_.append_by_identity(value);
    if (const Watched* watched = watched_by(value)) watch(*watched, args, {});
  }

  Key& key_;
  detail::SmallVector<const Watched*, 4> followed_;
};

}  // namespace

void append_watched(const Watched& watched, nb::handle args, nb::handle kwargs, Key& key) {
  Watcher(key).watch(watched, args, kwargs);
}

void bind_watch() {
  partial_type = nb::getattr(nb::module_::import_("functools"), "partial").release();
}

}  // namespace restride::python

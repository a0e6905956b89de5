// The call of a fused function. Its key holds the arguments and the current values of all that its
// code names, so a trace that has gone stale is simply not found.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "program.h"

namespace restride::python {
namespace {

/// How many items of containers are compared for one watched value. Past that, a container
/// counts as unchanged while it is the same object.
constexpr Py_ssize_t kMaxWatchedItems = 256;

nb::handle partial_type;  // functools.partial

bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

bool is_dict_subclass(nb::handle object) {
  return PyDict_Check(object.ptr()) && !PyDict_CheckExact(object.ptr());
}

bool is_out(nb::handle name) { return PyUnicode_CompareWithASCIIString(name.ptr(), "out") == 0; }

/// Keys the arguments of a call, and collects the arrays among them.
class ArgumentReader {
 public:
  explicit ArgumentReader(Call& call) : call_(call) {}

  bool saw_placeholder() const { return saw_placeholder_; }

  void read(nb::handle value, int depth = 0) {
    Key& key = call_.key;
    if (const Library* library = library_of(value)) {
      key.append_address(library);
      return call_.add_input(value, library);
    }
    if (key.append_atom(value)) return;
    if (depth == kMaxNesting) fail(ErrorKind::kValue, call_.op, "an argument is nested too deeply");
    if (key.append_container(value, [&](nb::handle item) { read(item, depth + 1); })) return;

    const PyTypeObject* type = Py_TYPE(value.ptr());
    const bool is_hashable = type->tp_hash != PyObject_HashNotImplemented;
    // Such as the `self` of a dataclass, whose attributes are watched.
    const bool is_user_defined = (type->tp_flags & Py_TPFLAGS_HEAPTYPE) != 0;
    if (is_placeholder(value)) {
      saw_placeholder_ = true;
    } else if (type->tp_hash == PyBaseObject_Type.tp_hash || (!is_hashable && is_user_defined)) {
      key.append_by_identity(value);
    } else if (!is_hashable) {
      fail(ErrorKind::kType, call_.op,
           "an argument has type " + name_of_type(value) +
               ", but must be an array, a list of arrays or a hashable value");
    } else {
      key.append_by_equality(value);
    }
  }

 private:
  Call& call_;
  bool saw_placeholder_ = false;
};

/// Copies the arguments of a call with placeholders for the arrays, in ArgumentReader's order.
class ArgumentCopier {
 public:
  ArgumentCopier(const Call& call, const std::shared_ptr<Trace>& trace)
      : call_(call), placeholders_(input_placeholders(trace, call.inputs)) {}

  nb::object copy(nb::handle value, int depth = 0) {
    const std::size_t first = next_;
    if (depth > kMaxNesting) fail_changed();
    if (library_of(value) != nullptr) {
      if (next_ == placeholders_.size()) fail_changed();
      return placeholders_[next_++];
    }
    if (PyDict_CheckExact(value.ptr())) {
      nb::dict items;
      for (const nb::handle item : checked(PyDict_Items(value.ptr()))) {
        items[item_of(item, 0)] = copy(item_of(item, 1), depth + 1);
      }
      if (next_ != first) return items;
    } else if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
      nb::list items;
      for (const nb::handle item : value) items.append(copy(item, depth + 1));
      if (next_ != first) {
        if (PyList_Check(value.ptr())) return items;
        if (PyTuple_CheckExact(value.ptr())) return nb::tuple(items);
        return nb::getattr(value, "_make", value.type())(items);
      }
    }
    return nb::borrow(value);
  }

  void finish() const {
    if (next_ != placeholders_.size()) fail_changed();
  }

 private:
  [[noreturn]] void fail_changed() const {
    fail(ErrorKind::kValue, call_.op, "an argument changed while the call was reading it");
  }

  const Call& call_;
  std::vector<nb::object> placeholders_;
  std::size_t next_ = 0;
};

struct CachedTrace : Key::Entry {
  Results results;
};

class Function {
 public:
  /// `order` takes the list of inputs, and says how the results lie in memory.
  ///
  /// The three tuples say what to watch: (dict, name, path) for a global, (cell, path) for a
  /// closure cell, and (position, name, path) for an argument. A path is a tuple of attributes.
  Function(std::string name, nb::object describe, nb::object order, nb::tuple globals,
           nb::tuple cells, nb::tuple attributes)
      : name_(std::move(name)),
        describe_(std::move(describe)),
        order_(std::move(order)),
        globals_(std::move(globals)),
        cells_(std::move(cells)),
        attributes_(std::move(attributes)) {}

  nb::object call(PyObject* args, PyObject* kwargs) {
    Call call(name_);
    if (const auto program = find_program(call, args, kwargs)) return program->run(call, 1);
    return call_python(describe_, args, without_out(kwargs));
  }

  /// The program that a call would run, and the arrays that it would run on.
  nb::tuple plan(const nb::tuple& args, const nb::dict& kwargs) {
    Call call(name_);
    const auto program = find_program(call, args, kwargs);
    if (!program) fail(ErrorKind::kType, name_, "plan() cannot be traced");
    nb::list inputs;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) inputs.append(call.inputs[i]);
    return nb::make_tuple(Program(*program), inputs);
  }

  void clear() {
    programs_.clear();
    traces_.clear();
  }

  std::size_t size() const { return programs_.size(); }

  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    // No tp_clear is needed: each cycle through these also runs through a dict or a cell.
    const Function& function = *nb::inst_ptr<Function>(self);
    Py_VISIT(function.describe_.ptr());
    Py_VISIT(function.order_.ptr());
    Py_VISIT(function.globals_.ptr());
    Py_VISIT(function.cells_.ptr());
    Py_VISIT(function.attributes_.ptr());
    return 0;
  }

 private:
  /// Keys what a function's code names. A fused function found there is followed in turn.
  class Watcher {
   public:
    explicit Watcher(Key& key) : key_(key) {}

    void watch(const Function& function, nb::handle args, nb::handle kwargs) {
      if (std::find(followed_.begin(), followed_.end(), &function) != followed_.end()) return;
      followed_.push_back(&function);
      for (const nb::handle global : function.globals_) {
        PyObject* value = PyDict_GetItem(item_of(global, 0).ptr(), item_of(global, 1).ptr());
        append(follow(nb::borrow(value), item_of(global, 2)));
      }
      for (const nb::handle cell : function.cells_) {
        append(follow(nb::steal(PyCell_Get(item_of(cell, 0).ptr())), item_of(cell, 1)));
      }
      for (const nb::handle attribute : function.attributes_) {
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
        if (PyTuple_GET_SIZE(path.ptr()) == 0 ? is_dict_subclass(owner) : !is_keyed_whole(owner)) {
          append(follow(nb::borrow(owner), path));
        }
      }
      followed_.pop_back();
    }

   private:
    static bool is_keyed_whole(nb::handle argument) {
      PyObject* object = argument.ptr();
      return library_of(argument) != nullptr || PyTuple_Check(object) || PyList_Check(object) ||
             PyDict_CheckExact(object) || PyUnicode_CheckExact(object);
    }

    /// Null if reading it fails. If the function does read it, the trace fails likewise.
    static nb::object follow(nb::object value, nb::handle path) {
      for (Py_ssize_t i = 0; value.is_valid() && i < PyTuple_GET_SIZE(path.ptr()); ++i) {
        value = nb::steal(PyObject_GetAttr(value.ptr(), item_of(path, i).ptr()));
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
      static const nb::handle type = nb::type<Function>();
      key_.append_by_identity(value);
      if (is_instance(value, type) && nb::inst_ready(value)) {
        watch(*nb::inst_ptr<Function>(value), args, {});
      }
    }

    Key& key_;
    detail::SmallVector<const Function*, 4> followed_;
  };

  static nb::dict without_out(nb::handle kwargs) {
    nb::dict rest;
    if (!kwargs) return rest;
    for (const auto [name, value] : nb::borrow<nb::dict>(kwargs)) {
      if (!is_out(name)) rest[name] = value;
    }
    return rest;
  }

  /// Null for a call from inside another fused function, which is part of that one's trace.
  std::shared_ptr<const Program> find_program(Call& call, nb::handle args, nb::handle kwargs) {
    ArgumentReader reader(call);
    reader.read(args);
    nb::handle out = Py_None;
    if (kwargs) {
      for (const auto [name, value] : nb::borrow<nb::dict>(kwargs)) {
        if (is_out(name)) {
          out = value;
        } else {
          reader.read(name);
          reader.read(value);
        }
      }
    }
    call.key.append(0);
    if (reader.saw_placeholder()) {
      if (out.is_none()) return nullptr;
      fail(ErrorKind::kType, name_, "out= cannot be traced; pass it to the outermost function");
    }
    call.set_out(out);
    Watcher(call.key).watch(*this, args, kwargs);

    const Key::Mark mark = call.key.mark();
    call.read_layouts(mark);
    if (auto program = call.key.find<Program>(programs_)) return program;
    return compile(call, mark, args, kwargs);
  }

  std::shared_ptr<const Program> compile(Call& call, Key::Mark mark, nb::handle args,
                                         nb::handle kwargs) {
    const CompilerPause pause;
    // A trace serves all strides and any `out`, so it is cached under the shapes alone.
    std::vector<Layout> layouts = call.layouts_of(call.inputs);
    std::vector<Layout> output_layouts = call.layouts_of(call.outputs);
    call.key.rewind(mark);
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      call.library->append_dtype(call.library->dtype_of(call.inputs[i]), call.key);
      call.key.append_bytes(layouts[i].shape.data(),
                            layouts[i].shape.size() * sizeof(std::int64_t));
    }
    call.key.append_bytes(call.wanted.data(), call.wanted.size() * sizeof(std::size_t));
    call.key.append(std::int64_t{call.device.index} * 2 + call.device.kind);
    const auto cached = call.key.find<CachedTrace>(traces_);
    const Results results =
        cached ? cached->results.replayed(call, layouts) : trace(call, layouts, args, kwargs);
    const nb::object order = order_(input_placeholders(results.trace, call.inputs));
    const std::shared_ptr<Program> program = Program::compile(call, results, output_layouts, order);

    // The function's code has run since the layouts were read.
    if (layouts != call.layouts_of(call.inputs) ||
        output_layouts != call.layouts_of(call.outputs)) {
      fail(ErrorKind::kValue, name_, "an array changed its layout during the call");
    }
    if (!cached) {
      call.key.insert(traces_,
                      std::make_shared<CachedTrace>(CachedTrace{{{program->plan}, {}}, results}));
    }
    call.read_layouts(mark);
    call.key.insert(programs_, program);
    return program;
  }

  Results trace(const Call& call, const std::vector<Layout>& layouts, nb::handle args,
                nb::handle kwargs) const {
    const auto trace = std::make_shared<Trace>(call, layouts);
    ArgumentCopier copier(call, trace);
    const nb::object symbolic_args = copier.copy(args);
    const nb::object symbolic_kwargs = copier.copy(without_out(kwargs), -1);
    copier.finish();
    return {name_, trace, call_python(describe_, symbolic_args, symbolic_kwargs)};
  }

  std::string name_;
  nb::object describe_;
  nb::object order_;
  nb::tuple globals_;
  nb::tuple cells_;
  nb::tuple attributes_;
  front_end::PlanCache programs_;
  front_end::PlanCache traces_;
};

}  // namespace

void bind_fused(nb::module_& module) {
  partial_type = nb::getattr(nb::module_::import_("functools"), "partial").release();
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<Function>)},
                                {Py_tp_traverse, reinterpret_cast<void*>(Function::traverse)},
                                {}};
  nb::class_<Function>(module, "Function", nb::type_slots(slots))
      .def(nb::init<std::string, nb::object, nb::object, nb::tuple, nb::tuple, nb::tuple>())
      .def("_program", &Function::plan)
      .def("_clear", &Function::clear)
      .def("_cache_size", &Function::size);
}

}  // namespace restride::python

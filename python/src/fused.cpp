// The call of a fused function. Its key holds the arguments and the current values of all that its
// code names, so a trace that has gone stale is simply not found.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "program.h"
#include "watch.h"

namespace restride::python {
namespace {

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
  Function(std::string name, nb::object describe, nb::object order, nb::tuple globals,
           nb::tuple cells, nb::tuple attributes)
      : name_(std::move(name)),
        describe_(std::move(describe)),
        order_(std::move(order)),
        watched_{std::move(globals), std::move(cells), std::move(attributes)} {}

  const Watched& watched() const { return watched_; }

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
    Py_VISIT(function.watched_.globals.ptr());
    Py_VISIT(function.watched_.cells.ptr());
    Py_VISIT(function.watched_.attributes.ptr());
    return 0;
  }

 private:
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
    append_watched(watched_, args, kwargs, call.key);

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
  Watched watched_;
  front_end::PlanCache programs_;
  front_end::PlanCache traces_;
};

}  // namespace

const Watched* watched_by(nb::handle object) {
  static const nb::handle type = nb::type<Function>();
  const bool is_fused = is_instance(object, type) && nb::inst_ready(object);
  return is_fused ? &nb::inst_ptr<Function>(object)->watched() : nullptr;
}

void bind_fused(nb::module_& module) {
  bind_watch();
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

#include "calls/fused.h"

#include <nanobind/stl/string.h>

#include <optional>
#include <utility>

#include "arrays/tensors.h"
#include "calls/forecast.h"
#include "calls/fused_call.h"

namespace restride::python {
namespace {

/// Whose argument `out=` is.
enum class Out {
  kFuses,
  kOptional,  ///< The function gets it. If that does not write to it, `fuse` does.
  kRequired,
};

/// The part of a fused function that runs its calls. restride._fuse has the rest.
class Function {
 public:
  /// `prepare(plain)` gives something that does what `plain` does, to be called on lazy arrays. It
  /// is None if `plain` is never to be recorded.
  Function(std::string name, nb::object plain, nb::object prepare, Out out, nb::tuple places,
           bool is_compiled_chain)
      : memory_{std::move(name), front_end::Cache(), is_compiled_chain},
        plain_(std::move(plain)),
        prepare_(std::move(prepare)),
        places_(std::move(places)),
        out_(out) {}

  nb::object call(PyObject* args, PyObject* kwargs) {
    if (prepare_.is_none()) return call_python(plain_, args, kwargs);
    // A checkpoint makes its call twice, and both must save the same tensors in the same order.
    if (forecast_.has_losses() && saved_tensor_hooks().is_none()) {
      const Arguments given(args, kwargs);
      if (!given.keyword("out") && forecast_.skips_recording(Forecast::kind_of(given))) {
        return call_python(plain_, args, kwargs);
      }
    }
    bool was_recorded = false;
    return record(args, kwargs, {}, was_recorded);
  }

  /// Runs a call and tells `listener` of its events. Returns whether it was recorded, and whether
  /// the next will skip that.
  nb::tuple explain(const nb::tuple& args, const nb::dict& kwargs, nb::handle listener) {
    bool was_recorded = false;
    if (prepare_.is_none()) {
      call_python(plain_, args, kwargs);
    } else {
      record(args, kwargs, listener, was_recorded);
    }
    return nb::make_tuple(was_recorded,
                          forecast_.will_skip_recording(Forecast::kind_of({args, kwargs})));
  }

  /// The program that a call would run, the arrays that it would run on, and whether its result is
  /// one array.
  nb::tuple plan(const nb::tuple& args, const nb::dict& kwargs) {
    Arguments given(args, kwargs);
    const nb::handle out = out_ == Out::kRequired ? nb::handle() : given.take_keyword("out");
    FusedCall call(memory_, Recording::Purpose::kPlan, places_);
    return call.plan(recorded(), given, out);
  }

  void clear() {
    memory_.programs.clear();
    recorded_.reset();
  }

  /// For tests, whose small arrays would soon be run without a recording.
  void record_always() { forecast_.never_skip(); }

  std::size_t size() const { return memory_.programs.size(); }

  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    // No tp_clear is needed: each cycle through these also runs through a dict or a cell.
    const Function& function = *nb::inst_ptr<Function>(self);
    Py_VISIT(function.plain_.ptr());
    Py_VISIT(function.prepare_.ptr());
    Py_VISIT(function.recorded_.ptr());
    Py_VISIT(function.places_.ptr());
    return 0;
  }

 private:
  /// The first call prepares it, since a decorator runs before the function's helpers are defined.
  nb::object recorded() {
    if (!recorded_.is_valid()) recorded_ = prepare_.is_none() ? plain_ : prepare_(plain_);
    return recorded_;
  }

  nb::object record(nb::handle args, nb::handle kwargs, nb::handle listener, bool& was_recorded) {
    Arguments given(args, kwargs);
    nb::handle out;
    if (!given.names.empty() && out_ != Out::kRequired) {
      out = out_ == Out::kOptional ? given.keyword("out") : given.take_keyword("out");
    }
    FusedCall call(memory_, Recording::Purpose::kRun, places_);
    Recording& recording = call.recording();
    recording.listener = nb::borrow(listener);
    nb::object result = call.run(recorded(), given, out.is_none() ? nb::handle() : out);
    was_recorded = call.was_recorded();
    if (recording.departs || call.copied_results()) {
      forecast_.never_skip();
    } else if (forecast_.may_skip() && was_recorded) {
      forecast_.note(Forecast::kind_of(given), recording.ledger);
    }
    return result;
  }

  FunctionMemory memory_;
  Forecast forecast_;
  nb::object plain_;
  nb::object prepare_;
  nb::object recorded_;
  /// Where else than in its arguments the function may leave arrays, such as its `self`.
  nb::tuple places_;
  Out out_;
};

}  // namespace

void bind_fused(nb::module_& module) {
  nb::enum_<Out>(module, "Out")
      .value("FUSES", Out::kFuses)
      .value("OPTIONAL", Out::kOptional)
      .value("REQUIRED", Out::kRequired);
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<Function>)},
                                {Py_tp_traverse, reinterpret_cast<void*>(Function::traverse)},
                                {}};
  nb::class_<Function>(module, "Function", nb::type_slots(slots))
      .def(nb::init<std::string, nb::object, nb::object, Out, nb::tuple, bool>(), nb::arg(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("_program", &Function::plan)
      .def("_explain", &Function::explain)
      .def("_clear", &Function::clear)
      .def("_record_always", &Function::record_always)
      .def("_cache_size", &Function::size);
  // Calls of the subclass's instances then pass by its `__call__`, which stays there to be read.
  module.def("call_natively", [](const nb::type_object& subclass) {
    as_type(subclass)->tp_call = call_slot<Function>;
  });
}

}  // namespace restride::python

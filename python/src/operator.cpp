// An eager call is the trace of one operator: Python describes it once for each key, and every
// later call goes from its arguments to the cached plan without leaving this extension.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "program.h"

namespace restride::python {
namespace {

/// False if the value cannot be keyed, as it may change without becoming another object.
bool append_value(std::string_view op, nb::handle value, Key& key, int depth = 0) {
  if (key.append_atom(value)) return true;
  if (depth == kMaxNesting) fail(ErrorKind::kValue, op, "an argument is nested too deeply");
  bool keyed = true;
  const auto append_item = [&](nb::handle item) {
    keyed &= append_value(op, item, key, depth + 1);
  };
  return key.append_container(value, append_item) && keyed;
}

class Operator {
 public:
  /// The first `arrays` arguments of `describe` are arrays; if that is kList, the first is a list
  /// of them. `order` takes the same arguments, and says how the result lies in memory.
  Operator(std::string name, nb::object describe, nb::object order, std::size_t arrays)
      : name_(std::move(name)),
        describe_(std::move(describe)),
        order_(std::move(order)),
        takes_list_(arrays == kList),
        first_value_(takes_list_ ? 1 : arrays) {}

  static constexpr std::size_t kList = 0;

  /// `args` are `out`, then the arguments of `describe`.
  nb::object call(PyObject* args, PyObject* kwargs) {
    const std::size_t count = PyTuple_GET_SIZE(args);
    if (kwargs != nullptr || count <= first_value_) fail(ErrorKind::kType, name_, "bad arguments");
    const nb::handle out = PyTuple_GET_ITEM(args, 0);
    const Span<PyObject*> arguments(&PyTuple_GET_ITEM(args, 1), count - 1);

    Call call(name_);
    if (!add_inputs(arguments, call)) return trace(out, arguments, call.inputs);
    call.set_out(out);
    bool keyed = true;
    for (std::size_t i = first_value_; i < arguments.size(); ++i) {
      keyed &= append_value(name_, arguments[i], call.key);
    }
    const Key::Mark mark = call.key.mark();
    call.read_layouts(mark);
    if (const auto program = keyed ? call.key.find<Program>(programs_) : nullptr) {
      return program->run(call, kStackLevel);
    }

    call.read_layouts(mark);  // Comparing objects may have run code that changed an array.
    const std::shared_ptr<Program> program = compile(call, arguments);
    if (keyed) call.key.insert(programs_, program);
    return program->run(call, kStackLevel);
  }

 private:
  static constexpr int kStackLevel = 2;  // The caller of the public function.

  /// False if there are placeholders among the inputs.
  bool add_inputs(Span<PyObject*> arguments, Call& call) const {
    bool concrete = true;
    const auto add = [&](nb::handle input) {
      const Library* library = library_of(input);
      concrete &= library != nullptr || !is_placeholder(input);
      if (concrete) {
        call.add_input(input, library);
      } else {
        call.inputs.push_back(input);
      }
    };
    if (!takes_list_) {
      for (std::size_t i = 0; i < first_value_; ++i) add(arguments[i]);
      return concrete;
    }
    if (!PySequence_Check(arguments[0])) {
      fail(ErrorKind::kType, name_,
           "arrays has type " + name_of_type(arguments[0]) + ", but must be a sequence");
    }
    const nb::object list = checked(PySequence_Fast(arguments[0], "arrays must be a sequence"));
    call.inputs.reserve(PySequence_Fast_GET_SIZE(list.ptr()));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(list.ptr()); ++i) {
      add(nb::borrow(PySequence_Fast_GET_ITEM(list.ptr(), i)));
    }
    return concrete;
  }

  /// `arguments`, with `placeholders` for the arrays.
  nb::object with_placeholders(Span<PyObject*> arguments,
                               std::vector<nb::object> placeholders) const {
    nb::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(arguments.size())));
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      nb::object item = i >= first_value_ ? nb::borrow(arguments[i])
                        : takes_list_     ? nb::cast(placeholders)
                                          : std::move(placeholders[i]);
      PyTuple_SET_ITEM(tuple.ptr(), i, item.release().ptr());
    }
    return tuple;
  }

  /// A call from inside a fused function.
  nb::object trace(nb::handle out, Span<PyObject*> arguments, const References& inputs) const {
    if (!out.is_none()) {
      fail(ErrorKind::kType, name_, "out= cannot be traced; pass it to the fused function");
    }
    std::vector<nb::object> placeholders;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      traced(name_, inputs[i]);
      placeholders.push_back(nb::borrow(inputs[i]));
    }
    const nb::object symbolic = with_placeholders(arguments, std::move(placeholders));
    return call_python(describe_, symbolic);
  }

  std::shared_ptr<Program> compile(const Call& call, Span<PyObject*> arguments) const {
    const CompilerPause pause;
    const auto trace = std::make_shared<Trace>(call, call.layouts_of(call.inputs));
    std::vector<Layout> output_layouts = call.layouts_of(call.outputs);
    const nb::object symbolic =
        with_placeholders(arguments, input_placeholders(trace, call.inputs));
    Results results(name_, trace, call_python(describe_, symbolic));
    const nb::object order =
        call.out || order_.is_none() ? nb::none() : call_python(order_, symbolic);
    return Program::compile(call, std::move(results), std::move(output_layouts), order);
  }

  std::string name_;
  nb::object describe_;
  nb::object order_;
  bool takes_list_;
  std::size_t first_value_;
  front_end::PlanCache programs_;
};

}  // namespace

void bind_operator(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<Operator>)}, {}};
  nb::class_<Operator>(module, "Operator", nb::type_slots(slots))
      .def(nb::init<std::string, nb::object, nb::object, std::size_t>(), nb::arg("name"),
           nb::arg("describe"), nb::arg("order") = nb::none(), nb::arg("arrays") = 1);
  module.attr("LIST") = Operator::kList;
}

}  // namespace restride::python

// An eager call is one recipe: Python's rule describes it once, and every later call goes from its
// arguments to the cached plan without leaving this extension.

#include "calls/operator.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "record/apply.h"
#include "record/lazy_objects.h"
#include "record/protocols.h"
#include "trace/gradient.h"

namespace restride::python {
namespace {

struct CachedCall : Key::Entry {
  Program program;
  nb::object pack;
  std::vector<Recipe::Guard> guards;
  std::vector<Recipe::Warning> warnings;
};

class Operator {
 public:
  /// The first `arrays` arguments of `rule` are arrays; if that is kList, the first is a list of
  /// them.
  Operator(std::string name, nb::object rule, std::size_t arrays)
      : name_(std::move(name)),
        rule_(std::move(rule)),
        takes_list_(arrays == kList),
        first_value_(takes_list_ ? 1 : arrays) {}

  static constexpr std::size_t kList = 0;

  /// `args` are `out`, then the arguments of the rule.
  nb::object call(PyObject* args, PyObject* kwargs) {
    constexpr int kStackLevel = 2;  // The caller of the public function.
    if (kwargs != nullptr) fail(ErrorKind::kType, name_, "bad arguments");
    Inputs inputs = Inputs::kReal;
    {
      Call call(name_);
      if (const std::shared_ptr<CachedCall> cached = find(call, args, inputs)) {
        issue(cached->warnings, kStackLevel);
        cached->program.run(call);
        if (call.out) return nb::borrow(call.out);
        return cached->pack.is_valid() ? cached->pack(to_tuple(call.outputs))
                                       : nb::borrow(call.outputs[0]);
      }
    }
    if (inputs == Inputs::kOverriding) return call_python(for_overriding_inputs, args);
    return apply(spelling_of(spelling), {args, {}});
  }

  /// The program that a call would run.
  Program program(const nb::args& args) {
    Call call(name_);
    Inputs inputs = Inputs::kReal;
    const std::shared_ptr<CachedCall> cached = find(call, args, inputs);
    if (!cached) fail(ErrorKind::kType, name_, "only plain arrays have a program");
    return cached->program;
  }

  /// How a call on lazy arrays is recorded. It takes the same arguments.
  nb::object spelling;
  /// If set, it takes the calls with an input that has its own version of NumPy's functions.
  nb::object for_overriding_inputs;

 private:
  enum class Inputs { kReal, kLazy, kOverriding };

  /// Null unless it sets `inputs` to kReal.
  std::shared_ptr<CachedCall> find(Call& call, nb::handle args, Inputs& inputs) {
    const std::size_t count = PyTuple_GET_SIZE(args.ptr());
    if (count <= first_value_) fail(ErrorKind::kType, name_, "bad arguments");
    const nb::handle out = item_of(args, 0);
    const Span<PyObject*> arguments(&PyTuple_GET_ITEM(args.ptr(), 1), count - 1);
    inputs =
        !out.is_none() && lazy_of(out) != nullptr ? Inputs::kLazy : add_inputs(arguments, call);
    if (inputs != Inputs::kReal) return nullptr;
    call.set_out(out);
    bool keyed = true;
    for (std::size_t i = first_value_; i < arguments.size(); ++i) {
      keyed &= call.key.append_value(name_, arguments[i]);
    }
    const Key::Mark mark = call.key.mark();
    call.read_layouts(mark);
    if (auto cached = keyed ? call.key.find<CachedCall>(calls_) : nullptr;
        cached && guards_hold(cached->guards)) {
      return cached;
    }

    const CompilerPause pause;
    const std::shared_ptr<Trace> trace = describe(call, arguments, keyed, mark);
    std::shared_ptr<CachedCall> cached = compile(call, *trace);
    // Other code may have run since the layouts were read.
    call.read_layouts(mark);
    for (std::size_t i = 0; i < call.inputs.size() && !trace->was_followed; ++i) {
      if (call.library->layout_of(name_, call.inputs[i]) != trace->operands[i].layout) {
        fail(ErrorKind::kValue, name_, "an array changed its layout during the call");
      }
    }
    if (keyed) call.key.insert(calls_, cached, cached->program.held_bytes());
    return cached;
  }

  /// It stops at the first input that is not real.
  Inputs add_inputs(Span<PyObject*> arguments, Call& call) const {
    const nb::handle plain_array = numpy_array_class();
    Inputs found = Inputs::kReal;
    const auto add = [&](nb::handle input) {
      const Library* library = library_of(input);
      if (!input.type().is(plain_array)) {
        if (lazy_of(input) != nullptr) {
          found = Inputs::kLazy;
        } else if (for_overriding_inputs.is_valid() && library != &tensor_library() &&
                   overrides_numpys_functions(input)) {
          found = Inputs::kOverriding;
        }
      }
      if (found == Inputs::kReal) call.add_input(input, library);
    };
    if (!takes_list_) {
      for (std::size_t i = 0; i < first_value_ && found == Inputs::kReal; ++i) add(arguments[i]);
      return found;
    }
    if (lazy_of(arguments[0]) != nullptr) return Inputs::kLazy;
    if (!PySequence_Check(arguments[0])) {
      fail(ErrorKind::kType, name_,
           "arrays has type " + name_of_type(arguments[0]) + ", but must be a sequence");
    }
    const nb::object list = checked(PySequence_Fast(arguments[0], "arrays must be a sequence"));
    call.inputs.reserve(PySequence_Fast_GET_SIZE(list.ptr()));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(list.ptr()); ++i) {
      add(nb::borrow(PySequence_Fast_GET_ITEM(list.ptr(), i)));
      if (found != Inputs::kReal) return found;
    }
    if (call.inputs.empty())
      fail(ErrorKind::kValue, name_, "there are 0 inputs, but at least one is needed");
    return found;
  }

  /// The call's trace: by a recipe that is known for other shapes, or else by the rule.
  std::shared_ptr<Trace> describe(Call& call, Span<PyObject*> arguments, bool keyed,
                                  Key::Mark mark) const {
    std::vector<Operand> operands;
    operands.reserve(call.inputs.size());
    References dtypes;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      dtypes.push_back(call.library->dtype_of(call.inputs[i]));
      operands.push_back({dtypes[i], call.library->layout_of(name_, call.inputs[i])});
    }
    for (const std::size_t i : call.wanted) operands[i].needs_gradient = true;
    const auto trace =
        std::make_shared<Trace>(name_, *call.library, call.device, std::move(operands));
    call.key.rewind(mark);
    call.key.append_address(this);
    if (call.outputs.size() == 1) {
      trace->out_dtype = call.library->dtype_of(call.outputs[0]);
      call.library->append_dtype(trace->out_dtype, call.key);
    }
    Trace::follow_or_run_rule(trace, keyed ? &call.key : nullptr,
                              [&](const std::vector<nb::object>& placeholders) {
                                nb::list symbolic;
                                if (takes_list_) symbolic.append(placeholders);
                                for (std::size_t i = takes_list_; i < arguments.size(); ++i) {
                                  symbolic.append(i < first_value_ ? nb::handle(placeholders[i])
                                                                   : nb::handle(arguments[i]));
                                }
                                return call_python(rule_, nb::tuple(symbolic));
                              });
    return trace;
  }

  static std::shared_ptr<CachedCall> compile(const Call& call, Trace& trace) {
    const Recipe& recipe = *trace.recipe;
    Chain& chain = trace.chain;
    std::vector<Layout> layouts;
    bool is_tracked = false;
    for (std::size_t i = 0; i < recipe.results.size(); ++i) {
      const std::size_t number = recipe.results[i];
      chain.outputs.push_back(trace.values[number]);
      chain.output_dtypes.push_back(recipe.dtypes[number]);
      layouts.push_back(dense_like(trace.placements[number].layout));
      is_tracked |= recipe.needs_gradient[number];
    }
    std::vector<Recipe::Warning> warnings = recipe.warnings;
    if (call.out) {
      for (Recipe::Warning& warning : fit_to_out(call, !recipe.pack.is_valid(), chain)) {
        warnings.push_back(std::move(warning));
      }
      layouts = call.layouts_of(call.outputs);
    }
    auto cached = std::make_shared<CachedCall>(CachedCall{
        {}, {call, chain, std::move(layouts)}, recipe.pack, recipe.guards, std::move(warnings)});
    if (is_tracked) cached->program.autograd_nodes.push_back(make_autograd_node(trace));
    return cached;
  }

  std::string name_;
  nb::object rule_;
  bool takes_list_;
  std::size_t first_value_;
  front_end::Cache calls_;
};

}  // namespace

void bind_operator(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<Operator>)}, {}};
  nb::class_<Operator>(module, "Operator", nb::type_slots(slots))
      .def(nb::init<std::string, nb::object, std::size_t>())
      .def("program", &Operator::program)
      .def_rw("spelling", &Operator::spelling)
      .def_rw("for_overriding_inputs", &Operator::for_overriding_inputs);
  module.attr("LIST") = Operator::kList;
}

}  // namespace restride::python

#include "record/protocols.h"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include <cstddef>

#include "arrays/tensors.h"
#include "record/apply.h"
#include "record/evaluate.h"
#include "record/hand_over.h"
#include "record/lazy_objects.h"
#include "record/temporaries.h"

namespace restride::python {
namespace {

// A Spelling is a Python object too, which serves as a method with no Python frame in between.

struct SpellingObject {
  PyObject head;
  vectorcallfunc call;
  Spelling* spelling;
};

PyTypeObject* spelling_class = nullptr;

PyObject* call_spelling(PyObject* self, PyObject* const* items, std::size_t count,
                        PyObject* names) {
  return as_c_function([&] {
    const Spelling& spelling = spelling_of(self);
    const Arguments arguments(items, std::size_t(PyVectorcall_NARGS(count)), names);
    nb::object result = with_reused_temporary(spelling, arguments, Caller::kInterpreter);
    return result.is_valid() ? result : apply(spelling, arguments);
  });
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

void destroy_spelling(PyObject* self) {
  const Spelling* spelling = reinterpret_cast<SpellingObject*>(self)->spelling;
  // Operations refer to the spellings that have rules, which therefore live for good.
  if (!spelling->rule.is_valid()) delete spelling;
  PyObject_Free(self);
  Py_DECREF(spelling_class);
}

void bind_spelling(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(SpellingObject, call), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(destroy_spelling)},
                                {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
                                {Py_tp_members, members},
                                {}};
  PyType_Spec spec = {"restride.Spelling", sizeof(SpellingObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  spelling_class = as_type(checked(PyType_FromSpec(&spec)).release());
  module.attr("Spelling") = as_object(spelling_class);

  using Effect = Spelling::Effect;
  nb::enum_<Effect>(module, "Effect")
      .value("READS", Effect::kReads)
      .value("WRITES", Effect::kWrites)
      .value("EXPOSES", Effect::kExposes)
      .value("ESCAPES", Effect::kEscapes);

  const auto make = [](std::string name, nb::object function, Effect effect, nb::object rule,
                       std::uint32_t arrays, std::uint32_t numbers, std::int64_t most_inputs,
                       bool reflected, bool basic_move, bool elementwise, bool power, bool computes,
                       nb::object reuse) {
    auto* object = PyObject_New(SpellingObject, spelling_class);
    if (object == nullptr) throw nb::python_error();
    object->call = call_spelling;
    object->spelling = new Spelling{std::move(name),
                                    std::move(function),
                                    reflected,
                                    rule.is_none() ? nb::object() : std::move(rule),
                                    arrays,
                                    numbers,
                                    effect,
                                    static_cast<std::size_t>(most_inputs),
                                    basic_move,
                                    elementwise,
                                    power,
                                    computes,
                                    reuse.is_none() ? nb::object() : std::move(reuse)};
    return nb::steal(&object->head);
  };
  module.def("spelling", make, nb::arg("name"), nb::arg("function").none(), nb::arg("effect"),
             nb::arg("rule") = nb::none(), nb::kw_only(), nb::arg("arrays") = 1,
             nb::arg("numbers") = 0, nb::arg("most_inputs") = -1, nb::arg("reflected") = false,
             nb::arg("basic_move") = false, nb::arg("elementwise") = false,
             nb::arg("power") = false, nb::arg("computes") = false, nb::arg("reuse") = nb::none());
}

/// What Python has said of one library. It lives as long as the process.
struct Tables {
  IndexSpellings indexing;
  /// A mapping from the library's functions to their spellings.
  nb::handle functions;
  nb::handle shape_class;
  nb::handle call_without_asking;
};

Tables of_arrays;
Tables of_tensors;

const Tables& tables_of(PyObject* lazy) { return is_tensor(lazy) ? of_tensors : of_arrays; }

/// PyTorch can make a tensor of the lazy class that no recording knows.
Lazy& known_lazy(PyObject* object) {
  Lazy* lazy = lazy_of(object);
  if (lazy == nullptr) fail(ErrorKind::kType, "fuse", "this lazy tensor belongs to no call");
  return *lazy;
}

nb::object apply_function(const Tables& tables, nb::handle function, const Arguments& arguments) {
  const nb::object spelling = checked(PyObject_GetItem(tables.functions.ptr(), function.ptr()));
  nb::object result = with_reused_temporary(spelling_of(spelling), arguments, Caller::kUfunc);
  return result.is_valid() ? result : apply(spelling_of(spelling), arguments);
}

bool holds_lazy(const Arguments& arguments) {
  // Nearly always, the first array is one.
  PyObject* first = arguments.positional.empty() ? Py_None : arguments.positional[0];
  if ((PyList_Check(first) || PyTuple_Check(first)) && PySequence_Fast_GET_SIZE(first) > 0) {
    first = PySequence_Fast_GET_ITEM(first, 0);
  }
  bool found = lazy_of(first) != nullptr;
  if (found) return true;
  OwnedArguments unchanged;
  replace_leaves(arguments, unchanged, [&](nb::handle leaf, std::size_t) {
    found |= lazy_of(leaf) != nullptr;
    return nb::borrow(leaf);
  });
  return found;
}

void need_arguments(const char* name, Py_ssize_t count, Py_ssize_t least) {
  if (count < least) fail(ErrorKind::kType, name, "too few arguments");
}

PyObject* array_ufunc(PyObject* /*self*/, PyObject* const* items, Py_ssize_t count,
                      PyObject* names) {
  return as_c_function([&] {
    need_arguments("__array_ufunc__", count, 2);
    const bool is_call = PyUnicode_CompareWithASCIIString(items[1], "__call__") == 0;
    return apply_function(
        of_arrays, is_call ? nb::borrow(items[0]) : checked(PyObject_GetAttr(items[0], items[1])),
        {items + 2, static_cast<std::size_t>(count - 2), names});
  });
}

/// NumPy's and PyTorch's protocols both take (function, types, args, kwargs).
template <Tables* kTables>
PyObject* overridden_function(PyObject* /*self*/, PyObject* const* items, Py_ssize_t count) {
  return as_c_function([&] {
    need_arguments("a function's protocol", count, 2);
    const nb::object positional = count > 2 ? checked(PySequence_Tuple(items[2])) : nb::tuple();
    const nb::handle keywords = count > 3 && PyDict_Check(items[3]) ? items[3] : nullptr;
    const Arguments arguments(positional, keywords);
    if (holds_lazy(arguments)) return apply_function(*kTables, items[0], arguments);
    // The library has found a lazy array in something like a deque, and would ask again for ever.
    return kTables->call_without_asking(as_object(items[0]), positional,
                                        keywords ? nb::borrow(keywords) : nb::dict());
  });
}

PyObject* subscript(PyObject* self, PyObject* index) {
  return as_c_function([&] {
    known_lazy(self);
    return get_item(tables_of(self).indexing, self, index);
  });
}

PyObject* assign_subscript(PyObject* self, PyObject* const* items, Py_ssize_t count) {
  return as_c_function([&] {
    need_arguments("__setitem__", count, 2);
    known_lazy(self);
    set_item(tables_of(self).indexing, self, items[0], items[1]);
    return nb::none();
  });
}

/// A property that the type of a lazy array answers. The closure is its name.
template <nb::object (*kAnswer)(ArrayType&, PyObject*)>
PyObject* get_property(PyObject* self, void* name) {
  return as_c_function([&]() -> nb::object {
    const Lazy& lazy = known_lazy(self);
    return lazy.is_settled() ? lazy.real.attr(static_cast<const char*>(name))
                             : kAnswer(*lazy.node->type, self);
  });
}

nb::object shape_of(ArrayType& type, PyObject* self) {
  if (!type.shape.is_valid()) type.shape = tables_of(self).shape_class(to_tuple(type.layout.shape));
  return type.shape;
}

nb::object rank_of(ArrayType& type, PyObject* /*self*/) {
  return nb::int_(type.layout.shape.size());
}

nb::object dtype_of(ArrayType& type, PyObject* /*self*/) { return type.dtype; }

PyObject* length(PyObject* self, PyObject* /*no arguments*/) {
  return as_c_function([&]() -> nb::object {
    const Lazy& lazy = known_lazy(self);
    if (lazy.is_settled()) return nb::int_(nb::len(lazy.real));
    const Dims& shape = lazy.node->type->layout.shape;
    if (shape.empty())
      throw nb::type_error(is_tensor(self) ? "len() of a 0-d tensor" : "len() of unsized object");
    return nb::int_(shape[0]);
  });
}

/// The consumer may keep the buffer, so the array is asked for as `__array__` asks for it.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const nb::object real = nb::steal(PyObject_CallMethod(self, "_exposed", nullptr));
  const Lazy& lazy = *lazy_of(self);
  return real.is_valid() ? PyObject_GetBuffer(lazy.real.ptr(), view, flags) : -1;
}

template <class Function>
PyCFunction as_method(Function* function) {
  // The compilers let any function pointer pass through this type without a warning.
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

/// Gives a class of lazy arrays the methods that run no Python code.
void add_native_methods(nb::handle type) {
  static PyMethodDef of_all[] = {
      {"__getitem__", subscript, METH_O, nullptr},
      {"__setitem__", as_method(assign_subscript), METH_FASTCALL, nullptr},
      {"__len__", length, METH_NOARGS, nullptr}};
  static PyMethodDef of_numpy[] = {
      {"__array_ufunc__", as_method(array_ufunc), METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"__array_function__", as_method(overridden_function<&of_arrays>), METH_FASTCALL, nullptr}};
  static PyMethodDef torch_function = {"__torch_function__",
                                       as_method(overridden_function<&of_tensors>),
                                       METH_FASTCALL | METH_CLASS, nullptr};
  static PyGetSetDef properties[] = {
      {"shape", get_property<shape_of>, nullptr, nullptr, const_cast<char*>("shape")},
      {"ndim", get_property<rank_of>, nullptr, nullptr, const_cast<char*>("ndim")},
      {"dtype", get_property<dtype_of>, nullptr, nullptr, const_cast<char*>("dtype")}};
  static PyBufferProcs buffer = {get_buffer, nullptr};

  const auto add_methods = [&](auto& methods) {
    for (PyMethodDef& method : methods) {
      nb::setattr(type, method.ml_name, checked(PyDescr_NewMethod(as_type(type), &method)));
    }
  };
  add_methods(of_all);
  for (PyGetSetDef& property : properties) {
    nb::setattr(type, property.name, checked(PyDescr_NewGetSet(as_type(type), &property)));
  }
  if (as_type(type)->tp_base == &PyBaseObject_Type) {
    add_methods(of_numpy);
    as_type(type)->tp_as_buffer = &buffer;
  } else {
    nb::setattr(type, torch_function.ml_name,
                checked(PyDescr_NewClassMethod(as_type(type), &torch_function)));
  }
}

}  // namespace

const Spelling& spelling_of(nb::handle object) {
  if (Py_TYPE(object.ptr()) != spelling_class) throw nb::type_error("expected a Spelling");
  return *reinterpret_cast<SpellingObject*>(object.ptr())->spelling;
}

void bind_protocols(nb::module_& module) {
  bind_spelling(module);
  bind_temporaries(module);
  module.def("fits", [](nb::handle object, const Placeholder& like, const nb::sequence& dtypes) {
    std::vector<DType> kinds;
    for (const nb::handle dtype : dtypes) kinds.push_back(like.trace->library.cell_type(dtype));
    Number number = {};
    NumberCell cell = {};
    return read_number(object, number) && convert_number(number, kinds, cell);
  });
  module.def("add_native_methods", add_native_methods);
  module.def("set_tables", [](bool for_tensors, nb::object functions, nb::object shape_class,
                              nb::object call_without_asking, nb::object get_item,
                              nb::object set_item, nb::object assign, nb::object as_scalar) {
    const auto kept = [](nb::object& spelling) { return &spelling_of(spelling.release()); };
    Tables& tables = for_tensors ? of_tensors : of_arrays;
    tables = {{kept(get_item), kept(set_item), kept(assign), kept(as_scalar)},
              functions.release(),
              shape_class.release(),
              call_without_asking.release()};
  });
  module.def("can_read",
             [](nb::handle array) { return lazy_of(array) != nullptr || node_in_memory(array); });
  module.def(
      "is_lazy", [](nb::handle object) { return lazy_of(object) != nullptr; }, nb::arg().none());

  // The real array behind a lazy one, for a question that its cells do not matter to. None if it is
  // pending or a view.
  module.def("peek", [](nb::handle object) -> nb::object {
    const Lazy& lazy = known_lazy(object.ptr());
    if (lazy.is_settled()) return lazy.real;
    return lazy.node->array.is_valid() && !lazy.node->type->traits.is_scalar ? lazy.node->array
                                                                             : nb::none();
  });

  // Whether the lazy tensor requires a gradient, or None if only PyTorch can say.
  module.def("requires_grad", [](nb::handle object) -> nb::object {
    const Lazy& lazy = known_lazy(object.ptr());
    if (lazy.is_settled() || lazy.node->cut == Node::Cut::kNoGrad) return nb::none();
    return nb::bool_(lazy.node->is_tracked());
  });
}

}  // namespace restride::python

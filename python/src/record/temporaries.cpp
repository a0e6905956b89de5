#include "record/temporaries.h"

#include <opcode.h>

#include "arrays/numpy_arrays.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

/// NumPy reuses no smaller temporary.
constexpr std::int64_t kMinReusedBytes = 256 << 10;

/// The references that an unnamed operand has by the time that a ufunc passes it on. They depend on
/// NumPy's version, so Python measures them.
Py_ssize_t references_of_real_temporary = 0;
Py_ssize_t references_of_lazy_temporary = 0;

bool is_unnamed(nb::handle object, Caller caller, Py_ssize_t references_in_ufunc) {
  if (caller == Caller::kInterpreter) return if_unnamed(object).is_valid();
  // From Python 3.14 on, the count alone does not tell a temporary from a variable.
  return PY_VERSION_HEX < 0x030E0000 && Py_REFCNT(object.ptr()) == references_in_ufunc;
}

/// The type of the operand, if it is a temporary that NumPy could reuse. Else null.
Ref<ArrayType> reusable_type(nb::handle object, Caller caller) {
  const Lazy* lazy = lazy_of(object);
  if (lazy == nullptr) {
    if (!is_numpy_owner(object) || !is_unnamed(object, caller, references_of_real_temporary))
      return {};
    const Ref<Node> node = node_in_memory(object);
    return node && node->type->bytes >= kMinReusedBytes ? node->type : Ref<ArrayType>();
  }
  const bool is_reusable = !lazy->is_settled() && lazy->node->type->bytes >= kMinReusedBytes &&
                           lazy->node->owns_data && lazy->storage->lazy_count == 1 &&
                           is_unnamed(object, caller, references_of_lazy_temporary);
  return is_reusable ? lazy->node->type : Ref<ArrayType>();
}

/// Takes the arguments of `__array_ufunc__`, and gives the counts of references to both operands.
PyObject* count_references(PyObject* /*module*/, PyObject* const* items, Py_ssize_t count) {
  if (count < 2) return PyErr_Format(PyExc_TypeError, "count_references: too few arguments");
  return Py_BuildValue("nn", Py_REFCNT(items[count - 2]), Py_REFCNT(items[count - 1]));
}

}  // namespace

nb::handle if_unnamed(nb::handle object) {
  if (Py_REFCNT(object.ptr()) != 1) return {};
#if PY_VERSION_HEX >= 0x030E0000
  // From this version on, the interpreter borrows the references of variables.
  if (PyUnstable_Object_IsUniqueReferencedTemporary(object.ptr()) == 0) return {};
#endif
  return object;
}

bool is_running_operator() {
  PyFrameObject* frame = PyEval_GetFrame();
  if (frame == nullptr) return false;
  const nb::object code = nb::steal(as_object(PyFrame_GetCode(frame)));
  const nb::object bytes = checked(PyCode_GetCode(reinterpret_cast<PyCodeObject*>(code.ptr())));
  const int place = PyFrame_GetLasti(frame);
  if (place < 0) return false;
  const auto instruction = static_cast<unsigned char>(PyBytes_AS_STRING(bytes.ptr())[place]);
#ifdef STORE_SLICE
  if (instruction == STORE_SLICE) return true;
#endif
  return instruction == BINARY_OP || instruction == STORE_SUBSCR;
}

nb::object with_reused_temporary(const Spelling& spelling, const Arguments& arguments,
                                 Caller caller) {
  if (!spelling.reuse.is_valid() || arguments.positional.size() != 2 || !arguments.names.empty())
    return {};
  const nb::handle left = arguments.positional[spelling.is_reflected ? 1 : 0];
  const nb::handle right = arguments.positional[spelling.is_reflected ? 0 : 1];
  const Ref<ArrayType> of_left = reusable_type(left, caller);
  const Ref<ArrayType> of_right = reusable_type(right, caller);
  const bool may_show =
      (of_left && !of_left->is_in_c_order) ||
      (of_right && (!of_right->is_in_c_order || is_complex(of_right->layout.dtype.kind())));
  if (!may_show || (caller == Caller::kUfunc && !is_running_operator())) return {};
  nb::object result = spelling.reuse(left, right, bool(of_left), bool(of_right));
  return result.is(Py_NotImplemented) ? nb::object() : result;
}

void bind_temporaries(nb::module_& module) {
  // The compilers let any function pointer pass through `void (*)()` without a warning.
  static PyMethodDef counter = {
      "count_references",
      reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(count_references)), METH_FASTCALL,
      nullptr};
  module.attr(counter.ml_name) = checked(PyCFunction_New(&counter, nullptr));
  module.def("set_references_of_temporaries", [](Py_ssize_t real, Py_ssize_t lazy) {
    references_of_real_temporary = real;
    references_of_lazy_temporary = lazy;
  });
}

}  // namespace restride::python

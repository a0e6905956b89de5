#include "record/temporaries.h"

#include <opcode.h>

namespace restride::python {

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

}  // namespace restride::python

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <new>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"
#include "calls/fused.h"
#include "calls/operator.h"
#include "record/lazy_objects.h"
#include "record/protocols.h"
#include "trace/gradient.h"
#include "trace/memory_order.h"
#include "trace/primitives.h"

namespace restride::python {
namespace {

nb::handle axis_error;  // numpy.exceptions.AxisError

void set_error(const Error& error) {
  PyObject* type = PyExc_ValueError;
  switch (error.kind()) {
    case ErrorKind::kValue: break;
    case ErrorKind::kType: type = PyExc_TypeError; break;
    case ErrorKind::kAxis: type = axis_error.ptr(); break;
    case ErrorKind::kMemory: type = PyExc_MemoryError; break;
    case ErrorKind::kDevice: type = PyExc_RuntimeError; break;
  }
  PyErr_SetString(type, error.what());
}

void bind_errors() {
  axis_error = nb::getattr(nb::module_::import_("numpy.exceptions"), "AxisError").release();
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error& error) {
      set_error(error);
    }
  });
}

void bind_runtime(nb::module_& module) {
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("set_cache_limit", [](std::int64_t bytes) {
    set_cache_limit(bytes);
    empty_tensor_cache();
  });
  module.def("empty_cache", [] {
    empty_cache();
    empty_tensor_cache();
  });
  module.def("info", [] {
    const Info facts = info();
    return nb::make_tuple(facts.version, facts.isa, facts.threads, facts.backends);
  });
}

}  // namespace

void set_python_error() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(error);
  } catch (const nb::builtin_exception& error) {
    using enum nb::exception_type;
    PyErr_SetString(error.type() == type_error     ? PyExc_TypeError
                    : error.type() == index_error  ? PyExc_IndexError
                    : error.type() == import_error ? PyExc_ImportError
                                                   : PyExc_RuntimeError,
                    error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace restride::python

NB_MODULE(_core, module) {
  using namespace restride::python;
  // The operators and the placeholder classes are meant to live until exit.
  nb::set_leak_warnings(false);
  bind_errors();
  bind_runtime(module);
  bind_numpy(module);
  bind_memory_order(module);
  bind_primitives(module);
  bind_remarks(module);
  bind_program(module);
  bind_gradient(module);
  bind_lazy_objects(module);
  bind_protocols(module);
  bind_operator(module);
  bind_fused(module);
}

#include "record/lazy_objects.h"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include <cstddef>
#include <unordered_map>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"

namespace restride::python {
namespace {

// Arrays.

struct LazyArray {
  PyObject head;
  PyObject* weak_references;
  /// In raw bytes, so that offsetof() applies to this struct.
  alignas(Lazy) std::byte lazy[sizeof(Lazy)];
};

Lazy& lazy_in(PyObject* array) {
  return *std::launder(reinterpret_cast<Lazy*>(reinterpret_cast<LazyArray*>(array)->lazy));
}

// These live as long as the process.
PyTypeObject* array_class = nullptr;
PyTypeObject* memmap_class = nullptr;
PyTypeObject* scalar_class = nullptr;
PyTypeObject* tensor_class = nullptr;
nb::handle lost;

void destroy_array(PyObject* array) {
  if (reinterpret_cast<LazyArray*>(array)->weak_references != nullptr)
    PyObject_ClearWeakRefs(array);
  Recording::remove(lazy_in(array));
  lazy_in(array).~Lazy();
  PyTypeObject* type = Py_TYPE(array);
  PyObject_Free(array);
  Py_DECREF(type);
}

/// `isinstance` asks this, so code takes the branch that it takes for the real array.
PyObject* get_class(PyObject* array, void* /*closure*/) {
  const Lazy& lazy = lazy_in(array);
  if (lazy.is_settled()) return lazy.real.type().inc_ref().ptr();
  const ArrayType& type = *lazy.node->type;
  if (type.traits.is_scalar) return scalar_class_of(type.dtype).inc_ref().ptr();
  const nb::object& root = lazy.node->root->array;
  return (root.is_valid() ? root.type() : numpy_array_class()).inc_ref().ptr();
}

PyTypeObject* make_array_class(const char* name) {
  static PyGetSetDef properties[] = {{"__class__", get_class, nullptr, nullptr, nullptr}, {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(LazyArray, weak_references), READONLY, nullptr},
      {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(destroy_array)},
                                {Py_tp_getset, properties},
                                {Py_tp_members, members},
                                {}};
  PyType_Spec spec = {name, sizeof(LazyArray), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  return as_type(checked(PyType_FromSpec(&spec)).release());
}

nb::object new_array(const Node& node) {
  const nb::object& root = node.root->array;
  PyTypeObject* type = node.type->traits.is_scalar                               ? scalar_class
                       : root.is_valid() && !root.type().is(numpy_array_class()) ? memmap_class
                                                                                 : array_class;
  auto* array = PyObject_New(LazyArray, type);
  if (array == nullptr) throw nb::python_error();
  array->weak_references = nullptr;
  (new (array->lazy) Lazy)->object = &array->head;
  return nb::steal(&array->head);
}

// Tensors. PyTorch decides what their objects hold, so their state is kept beside them.

struct LazyTensor {
  Lazy lazy;
  /// Set while the tensor is in use and can serve again afterwards.
  Ref<ArrayType> reusable_as;
};

std::unordered_map<PyObject*, LazyTensor>& lazy_tensors() {
  static auto& tensors = *new std::unordered_map<PyObject*, LazyTensor>;
  return tensors;
}

void set_class(PyObject* tensor, PyTypeObject* type) {
  PyTypeObject* old = Py_TYPE(tensor);
  Py_INCREF(type);
  Py_SET_TYPE(tensor, type);
  Py_DECREF(old);
}

void destroy_tensor(PyObject* tensor) {
  constexpr std::size_t kMaxSpareTensors = 16;
  PyObject_GC_UnTrack(tensor);
  PyObject_ClearWeakRefs(tensor);
  if (const auto entry = lazy_tensors().find(tensor); entry != lazy_tensors().end()) {
    LazyTensor& state = entry->second;
    const Ref<ArrayType> type = std::move(state.reusable_as);
    Recording::remove(state.lazy);
    state.lazy.leave_list();
    state.lazy.real.reset();
    if (type && !state.lazy.may_gain_history && type->spare_tensors.size() < kMaxSpareTensors) {
      // PyTorch keeps the Python object alive while it refers to the tensor, so nothing does now.
      Py_SET_REFCNT(tensor, 1);
      return type->spare_tensors.push_back(nb::steal(tensor));
    }
    lazy_tensors().erase(tensor);
  }
  set_class(tensor, tensor_class->tp_base);
  PyObject_GC_Track(tensor);
  Py_TYPE(tensor)->tp_dealloc(tensor);
}

LazyTensor& adopt(nb::handle tensor) {
  // The collector would empty a tensor that it takes for garbage, which could not serve again.
  PyObject_GC_UnTrack(tensor.ptr());
  LazyTensor& state = lazy_tensors()[tensor.ptr()];
  state.lazy.object = tensor.ptr();
  return state;
}

nb::object new_tensor(Recording& recording, const Node& node) {
  nb::object tensor;
  if (node.is_tracked() && !recording.function->is_compiled_chain) {
    recording.ledger.note_edge();
    const TransformPause pause;
    tensor = lazy_tensor_support("tracked_alias")(node.array);
    adopt(tensor);
    return tensor;
  }
  std::vector<nb::object>& spares = node.type->spare_tensors;
  if (spares.empty()) {
    const TransformPause pause;
    tensor = lazy_tensor_support("without_memory")(*outline_of(*node.type));
  } else {
    tensor = std::move(spares.back());
    spares.pop_back();
  }
  adopt(tensor).reusable_as = node.type;
  return tensor;
}

nb::object new_object(Recording& recording, const Node& node) {
  recording.ledger.note_lazy_array(*node.type);
  return node.type->is_tensor() ? new_tensor(recording, node) : new_array(node);
}

/// What the backward pass of a tracked lazy tensor's own node needs.
struct Edge {
  std::shared_ptr<Operation> operation;
};

}  // namespace

nb::object lazy_tensor_support(const char* name) {
  static nb::handle support;
  if (!support)
    support = nb::getattr(nb::module_::import_("restride._lazy.torch"), "support").release();
  return support.attr(name);
}

nb::tuple outline_of(const ArrayType& type) {
  const Device device = type.traits.device;
  return nb::make_tuple(to_tuple(type.layout.shape), to_tuple(strides_in_cells(type.layout)),
                        type.dtype,
                        device.kind == Device::kCuda ? nb::cast(device.index) : nb::none());
}

Lazy* lazy_of(nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  if (type->tp_dealloc == destroy_array) return &lazy_in(object.ptr());
  if (type != tensor_class) return nullptr;
  const auto entry = lazy_tensors().find(object.ptr());
  return entry != lazy_tensors().end() ? &entry->second.lazy : nullptr;
}

nb::object new_lazy(Recording& recording, Ref<Node> content) {
  nb::object object = new_object(recording, *content);
  recording.add(*lazy_of(object), std::move(content));
  return object;
}

nb::object new_lazy(Storage& storage, Ref<Node> view) {
  nb::object object = new_object(*storage.recording, *view);
  Recording::add(*lazy_of(object), storage, std::move(view));
  return object;
}

nb::tuple new_tracked_tensors(const std::shared_ptr<Operation>& operation,
                              Span<PyObject*> operands) {
  const TransformPause pause;
  nb::list outlines;
  for (const Operation::Result& result : operation->results)
    outlines.append(outline_of(*result.type));
  References inputs;
  // Autograd gets no edge to an operand that only lends its shape, and so must get no zeros.
  for (std::size_t i = 0; i < operands.size(); ++i)
    inputs.push_back(operation->reads[i] ? operands[i] : Py_None);
  auto tensors = nb::borrow<nb::tuple>(
      lazy_tensor_support("tracked_results")(Edge{operation}, outlines, to_tuple(inputs)));
  for (const nb::handle tensor : tensors) adopt(tensor);
  return tensors;
}

void mirror_real_tensor(Lazy& lazy) {
  if (Py_TYPE(lazy.object) != tensor_class || !is_tensor(lazy.real)) return;
  const TransformPause pause;
  if (lazy_tensor_support("mirror")(as_object(lazy.object), lazy.real).is(Py_True)) {
    lazy_tensors()[lazy.object].reusable_as = {};
    lazy.mirrors_real = true;
  }
}

void become_real_tensor(Lazy& lazy) {
  const nb::object tensor = nb::borrow(lazy.object);
  const nb::object twin =
      lazy_tensor_support("swap_with")(tensor, lazy.real, Py_REFCNT(lazy.real.ptr()) == 1);
  if (twin.is_none()) return;
  // The two objects have traded contents, so `twin` now holds the lazy tensor's empty shell.
  set_class(tensor.ptr(), tensor_class->tp_base);
  PyObject_GC_Track(tensor.ptr());
  lazy_tensors().erase(tensor.ptr());
}

nb::object lost_array() {
  // It is made when the module loads, since it is needed when memory is short.
  return nb::borrow(lost);
}

void bind_lazy_objects(nb::module_& module) {
  array_class = make_array_class("restride.LazyArray");
  memmap_class = make_array_class("restride.LazyMemmap");
  scalar_class = make_array_class("restride.LazyScalar");
  module.attr("LazyArray") = as_object(array_class);
  module.attr("LazyMemmap") = as_object(memmap_class);
  module.attr("LazyScalar") = as_object(scalar_class);

  module.def("set_lost_array", [](nb::object object) { lost = object.release(); });
  module.def("set_lazy_tensor_class", [](nb::type_object type) {
    tensor_class = as_type(type.release());
    tensor_class->tp_dealloc = destroy_tensor;
  });

  nb::class_<Edge>(module, "Edge")
      .def_prop_ro("saves_operand",
                   [](const Edge& edge) { return edge.operation->recipe->saves_operand; })
      .def("derivative", [](const Edge& edge) {
        const Program::AutogradNode& node = edge.operation->autograd_node();
        nb::list wanted;
        nb::list saved;
        for (const std::size_t operand : node.wanted_inputs) wanted.append(operand);
        for (const std::size_t operand : node.saved_inputs) saved.append(operand);
        return nb::make_tuple(node.gradient, wanted, saved);
      });
}

}  // namespace restride::python

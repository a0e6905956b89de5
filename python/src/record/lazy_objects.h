#pragma once

#include "record/recording.h"

// The Python objects that are lazy arrays. Python adds their methods; see restride/_lazy.
//
// A lazy NumPy array is not an ndarray, since C code would read its memory before that is filled.
// A lazy tensor is a real tensor of a subclass, with no memory.

namespace restride::python {

void bind_lazy_objects(nb::module_& module);

/// A function of restride._lazy.torch.support. The first call makes the class of lazy tensors.
nb::object lazy_tensor_support(const char* name);

/// The shape, the strides, the dtype and the GPU, from which Python makes a tensor with no memory.
nb::tuple outline_of(const ArrayType& type);

/// Null unless the object is a lazy array, of any recording or settled.
Lazy* lazy_of(nb::handle object);

/// A lazy array for a node that is no view.
nb::object new_lazy(Recording& recording, Ref<Node> content);

/// A lazy array for a view in a storage.
nb::object new_lazy(Storage& storage, Ref<Node> view);

/// Lazy tensors with one node of autograd's graph behind them, whose edges lead to `operands`. They
/// are in no recording yet.
nb::tuple new_tracked_tensors(const std::shared_ptr<Operation>& operation,
                              Span<PyObject*> operands);

/// What a lazy array is settled to if its value was never computed. Any use of it raises an error.
nb::object lost_array();

/// A custom autograd function takes a lazy tensor as it is, so a settled one has to keep up with
/// the shape and the history of its real tensor. This does nothing to a lazy NumPy array.
void mirror_real_tensor(Lazy& lazy);

/// Makes a settled lazy tensor a plain one with the same cells, if PyTorch allows it.
void become_real_tensor(Lazy& lazy);

}  // namespace restride::python

#pragma once

#include "arrays/library.h"

namespace restride::python {

void bind_numpy(nb::module_& module);

const Library& numpy_library();

bool is_numpy_array(nb::handle object);

/// Whether its class has an `__array_function__` of its own, as those of arrays with units do.
bool overrides_numpys_functions(nb::handle object);

/// Whether it is a plain NumPy array that owns its memory, and may be written.
bool is_numpy_owner(nb::handle object);

bool is_numpy_scalar(nb::handle object);
bool is_numpy_dtype(nb::handle object);

/// One object for all dtypes that are alike in every way, so that addresses can be compared. A
/// dtype with fields can be changed in place, and stays itself.
nb::handle canonical_dtype(nb::handle dtype);
bool has_fields(nb::handle dtype);

/// A view of memory that `base` keeps alive, of the same class. Without a base it is a plain array
/// that keeps nothing alive.
nb::object numpy_view(nb::handle base, nb::handle dtype, const Layout& layout, void* data,
                      bool is_writable);

/// A copy of one cell, as NumPy's scalar.
nb::object numpy_scalar(nb::handle dtype, void* cell);
nb::handle scalar_class_of(nb::handle dtype);
nb::handle numpy_array_class();
/// np.void, the one class of scalars that can be views.
nb::handle numpy_record_class();

/// Copies the bytes of a scalar of at most 16, and returns its dtype.
nb::object read_numpy_scalar(nb::handle scalar, void* cell);

/// np.asarray, but for subclasses.
nb::object to_numpy_array(nb::handle object);

/// Exact, but for strides so odd that the search gives up. It reads no cell, so any device will do.
bool may_share_bytes(const MutableView& a, const MutableView& b);

/// Appends a dtype, a scalar or the contents of a small array. False if `object` is none of these.
bool append_numpy_constant(nb::handle object, Key& key);

}  // namespace restride::python

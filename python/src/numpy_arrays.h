#pragma once

#include "library.h"

namespace restride::python {

const Library& numpy_library();

bool is_numpy_array(nb::handle object);

/// np.asarray, but for subclasses.
nb::object to_numpy_array(nb::handle object);

/// Exact, but for strides so odd that the search gives up. It reads no cell, so any device will do.
bool may_share_bytes(const MutableView& a, const MutableView& b);

/// Appends a dtype, a scalar or the contents of a small array. False if `object` is none of these.
bool append_numpy_constant(nb::handle object, Key& key);

}  // namespace restride::python

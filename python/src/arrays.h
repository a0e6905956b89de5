#pragma once

#include <cstddef>
#include <string_view>

#include "common.h"
#include "key.h"

// All that the extension knows of an array library. The other files hold arrays and dtypes as
// opaque objects.

namespace restride::python {

using Pointers = detail::SmallVector<void*, 8>;

void bind_arrays(nb::module_& module);

bool is_array(nb::handle object);

/// Adds `object` to `inputs`, by way of np.asarray unless it is an array.
void add_input(std::string_view op, nb::handle object, References& inputs);

/// Adds `object` to `outputs`, if it is an array that can be written.
void add_output(std::string_view op, nb::handle object, References& outputs);

/// Appends the arrays' dtypes and layouts to `key`, and their addresses to `pointers`.
void read_arrays(const References& arrays, Key& key, Pointers& pointers);

void append_dtype(nb::handle dtype, Key& key);

/// Appends a dtype, a scalar or the contents of a small array. False if `object` is none of these.
bool append_constant(nb::handle object, Key& key);

nb::handle dtype_of(nb::handle array);
void* data_of(nb::handle array);
Layout layout_of(std::string_view op, nb::handle array);

/// Opaque for the dtypes that are only moved, which include all byte-swapped ones.
DType cell_type(nb::handle dtype);

/// The subclass of Placeholder that stands in for `array`.
nb::handle placeholder_type(nb::handle array);

/// An uninitialised array. `layout` is dense, in any order of axes.
nb::object new_array(std::string_view op, nb::handle dtype, const Layout& layout);

}  // namespace restride::python

#pragma once

#include "record/spelling.h"

// The ways in which Python, NumPy and PyTorch call a lazy array.

namespace restride::python {

void bind_protocols(nb::module_& module);

/// Of a Python object of the class Spelling.
const Spelling& spelling_of(nb::handle object);

}  // namespace restride::python

#pragma once

#include "common.h"

// In `u += f(u)`, nothing can use the value of `f(u)` after the statement. Knowing that spares
// computing it apart from the write. NumPy finds its own temporaries in the same way.

namespace restride::python {

/// The object, if the caller holds the only reference to it. Else null.
nb::handle if_unnamed(nb::handle object);

/// Whether the interpreter itself is running an operator or an item assignment, and so drops its
/// unnamed operands next. Compiled code could use them again.
bool is_running_operator();

}  // namespace restride::python

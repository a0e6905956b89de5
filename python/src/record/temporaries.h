#pragma once

#include "record/spelling.h"

// In `u += f(u)`, nothing can use the value of `f(u)` after the statement. Knowing that spares
// computing it apart from the write. NumPy finds its own temporaries in the same way.

namespace restride::python {

/// The object, if the caller holds the only reference to it. Else null.
nb::handle if_unnamed(nb::handle object);

/// Whether the interpreter itself is running an operator or an item assignment, and so drops its
/// unnamed operands next. Compiled code could use them again.
bool is_running_operator();

/// Who passed the operands of an operator.
enum class Caller {
  kInterpreter,  ///< It called a special method of a lazy array.
  kUfunc,        ///< A real array or a scalar stood on the left, and NumPy called the ufunc.
};

/// NumPy does `a * (b + c)` in the memory of a large temporary, as `t = b + c; t *= a`. That shows
/// in the result's memory order, and in the last bit of a complex product. If it could show in this
/// call, `spelling.reuse(left, right, left_is_temporary, right_is_temporary)` gives the result.
/// Returns null if the call is an ordinary one.
nb::object with_reused_temporary(const Spelling& spelling, const Arguments& arguments,
                                 Caller caller);

void bind_temporaries(nb::module_& module);

}  // namespace restride::python

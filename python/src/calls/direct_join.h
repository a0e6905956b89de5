#pragma once

#include "arrays/call.h"

namespace restride::python {

using JoinKind = front_end::DirectJoin::Kind;

/// Does an eager concat, stack or pad_stack without a key or a plan, if it can. The call has its
/// inputs and its `out`, and `options` are the rule's arguments after the list of arrays.
///
/// Returns the result, or null if the call needs a plan. That one reports any error.
nb::object join_directly(JoinKind kind, Call& call, Span<PyObject*> options);

}  // namespace restride::python

#pragma once

#include "record/operands.h"

namespace restride::python {

/// An error must come from the statement that causes it, so indices are checked when their gather
/// is recorded, and pending ones are evaluated for that.
///
/// Returns null if all are in range. If not, the library has to raise its own error, and the result
/// is an objection of the class IndexError that says more.
nb::object object_to_indices(const Operands& operands, const Operation& operation);

/// hand_over(), which adds an objection to the indices as a note to the library's error.
nb::object hand_over_with_note(const Spelling& spelling, const Arguments& arguments,
                               nb::handle objection);

}  // namespace restride::python

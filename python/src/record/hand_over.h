#pragma once

#include "record/spelling.h"

namespace restride::python {

/// Has the library do a call that restride does not run itself. The lazy arrays among the arguments
/// are evaluated, and the new arrays among the results become lazy. `objection` is that of the
/// call's Operation, if it has one.
nb::object hand_over(const Spelling& spelling, const Arguments& arguments,
                     nb::handle objection = {});

}  // namespace restride::python

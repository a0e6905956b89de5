#pragma once

#include "call.h"
#include "trace.h"

namespace restride::python {

/// The derivative of `results` by the call's wanted inputs, as the object that autograd is given.
nb::object make_gradient(const Call& call, const Results& results);

}  // namespace restride::python

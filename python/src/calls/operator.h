#pragma once

#include "common.h"

namespace restride::python {

void bind_operator(nb::module_& module);

}  // namespace restride::python

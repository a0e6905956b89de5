#pragma once

#include "common.h"

namespace restride::python {

void bind_fused(nb::module_& module);

}  // namespace restride::python

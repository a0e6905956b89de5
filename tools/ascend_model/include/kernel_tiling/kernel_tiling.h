#pragma once

// The vendor's header holds the tilings of high-level calls, which the model does not have.
// Kernels include it out of habit, and rely on it for the integer types.

#include "ascend_model/api/target.h"  // IWYU pragma: export

#pragma once

// IWYU pragma: begin_exports
#include "restride/arithmetic.h"
#include "restride/ascend.h"
#include "restride/error.h"
#include "restride/operators.h"
#include "restride/plan.h"
#include "restride/runtime.h"
#include "restride/tensor.h"
#include "restride/value.h"
#include "restride/view.h"
// IWYU pragma: end_exports

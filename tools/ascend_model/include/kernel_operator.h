#pragma once

// A host model of Ascend C's vector core, which checks a kernel as it runs: see docs/ascend.md.

// IWYU pragma: begin_exports
#include "ascend_model/api/cast.h"
#include "ascend_model/api/copy.h"
#include "ascend_model/api/entry.h"
#include "ascend_model/api/queues.h"
#include "ascend_model/api/scalar_math.h"
#include "ascend_model/api/scalar_types.h"
#include "ascend_model/api/select.h"
#include "ascend_model/api/sync.h"
#include "ascend_model/api/target.h"
#include "ascend_model/api/tensors.h"
#include "ascend_model/api/vector.h"
#include "kernel_operator_list_tensor_intf.h"
// IWYU pragma: end_exports

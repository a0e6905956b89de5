#pragma once

// The vendor's compiler defines these. Their names are its choice.
// NOLINTBEGIN(bugprone-reserved-identifier)

#include <stdint.h>  // Kernels write these types without std::.

#include <cstdint>

#include "ascend_model/machine/chip.h"

#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif
#if __NPU_ARCH__ != 2201 && __NPU_ARCH__ != 3510
#error "the model has A2 (__NPU_ARCH__ 2201) and 950 (__NPU_ARCH__ 3510)"
#endif

#ifndef __CCE_AICORE__
#define __CCE_AICORE__ (__NPU_ARCH__ == 3510 ? 310 : 220)
#endif

#define __global__
#define __aicore__
#define __gm__
#define __ubuf__

// NOLINTEND(bugprone-reserved-identifier)

#define GM_ADDR __gm__ uint8_t*

#define ASCEND_IS_AIV (true)
#define ASCEND_IS_AIC (false)

// Macros, because kernels test them with #if.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27

namespace ascend_model {

/// The chip that this translation unit is compiled for. No inline function may use it: one program
/// can hold kernels for both chips.
constexpr Chip kTargetChip = __NPU_ARCH__ == 3510 ? Chip::k950 : Chip::kA2;

}  // namespace ascend_model

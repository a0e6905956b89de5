#pragma once

// The records of the tiling. The kernel's file defines them, since it may include nothing of ours.

#include <stdint.h>

#define RESTRIDE_ASCEND_FORMAT_ONLY
#include "ascend/kernel.cpp"  // NOLINT(bugprone-suspicious-include)
#undef RESTRIDE_ASCEND_FORMAT_ONLY

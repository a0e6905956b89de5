#pragma once

// These tell the vendor's build which instances of a template kernel to make. On the model the
// driver names the instance itself.

#include <cstdint>  // IWYU pragma: export

#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)
#define ASCENDC_TPL_SEL(...) static_assert(true)

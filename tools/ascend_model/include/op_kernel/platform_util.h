#pragma once

#include "ascend_model/api/target.h"  // IWYU pragma: export

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return 32; }
constexpr uint32_t GetVRegSize() { return 256; }

}  // namespace Ops::Base

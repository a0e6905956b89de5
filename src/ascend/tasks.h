#pragma once

#include <vector>

#include "ascend/chip.h"
#include "ascend/route.h"

namespace restride::ascend {

/// Appends the tasks that make up `part` to `tiling`. Their tiles fit a buffer, keep every field of
/// every copy instruction in range, and are chosen to need few instructions.
void append_tasks(const Chip& chip, const Part& part, std::vector<unsigned char>& tiling);

/// By those tasks.
double loaded_bytes(const Chip& chip, const Part& part);

}  // namespace restride::ascend

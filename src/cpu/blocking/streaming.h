#pragma once

#include "plan/program.h"

namespace restride::cpu {

/// Whether the pass moves so much that its output would not stay in the cache anyway.
bool is_worth_streaming(const plan::Program& program, const plan::Pass& pass);

}  // namespace restride::cpu

#pragma once

#include "plan/program.h"

namespace restride::plan {

/// Turns a target of packed fp4 into one of whole bytes, if all its pieces allow that.
void pair_up(Target& target, Program& program);

}  // namespace restride::plan

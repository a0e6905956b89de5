#pragma once

#include <memory>

#include "plan/executable.h"

namespace restride::cpu {

std::unique_ptr<const plan::Executable> prepare(const plan::Program& program);

}  // namespace restride::cpu

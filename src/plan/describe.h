#pragma once

#include <string>

#include "plan/executable.h"

namespace restride::plan {

/// A summary, then a table of each pass's pieces. Long tables are cut short in the middle.
std::string describe(const Program& program, const Executable& executable);

}  // namespace restride::plan

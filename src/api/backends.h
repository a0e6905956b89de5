#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plan/executable.h"
#include "restride/plan.h"

// The one place that knows which back ends exist.

namespace restride {

std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                const PlanOptions& options);

/// Those in this build.
std::vector<std::string> backend_names();

/// As "cpu".
std::string device_name(Device device);

}  // namespace restride

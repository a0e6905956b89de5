#pragma once

#include <functional>
#include <string>
#include <vector>

#include "restride/value.h"

namespace restride::test {

struct Workload {
  std::string name;
  std::vector<Layout> inputs;
  std::function<Value(const std::vector<Value>&)> chain;
};

/// The benchmark's cases that come from models and solvers.
std::vector<Workload> model_workloads();

}  // namespace restride::test

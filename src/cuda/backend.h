#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "cuda/launch.h"
#include "cuda/transfer.h"
#include "plan/executable.h"

namespace restride::cuda {

struct Options {
  int device = 0;
  /// launch(), or in tests something that plays the GPU.
  std::function<const char*(const Launch&)> launch;
  Limits limits = {};
};

/// It calls nothing of CUDA's, so a plan can be made and described without a driver.
std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                Options options);

}  // namespace restride::cuda

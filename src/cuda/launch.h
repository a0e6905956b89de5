#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/arguments.h"

namespace restride::cuda {

struct Launch {
  /// The first `bytes` of a buffer of kMaxArgumentBytes.
  const Header* arguments;
  std::size_t bytes;
  /// Indexes of kKernels and of kParameterBytes.
  std::size_t kernel;
  std::size_t parameter;
  std::uint32_t blocks;
  int device;
  void* stream;
};

/// Puts the kernel on the stream. Returns null, or CUDA's words for what went wrong.
const char* launch(const Launch& launch);

}  // namespace restride::cuda

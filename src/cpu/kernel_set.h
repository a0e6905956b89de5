#pragma once

#include "cpu/kernels/kernels.h"

namespace restride::cpu {

/// Those of the chosen ISA.
const KernelTable& kernels();

/// To call a kernel, and for it to load its counts and tables.
inline constexpr double kCallCycles = 16;

/// Whether one load or store of a lane or less moves just so many bytes.
constexpr bool is_register_width(std::int64_t bytes) {
  return bytes <= kLaneBytes && (bytes & (bytes - 1)) == 0;
}

/// How many stores a row takes, which is about as many cycles.
inline std::int64_t stores_for(std::int64_t row_bytes) {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  if (row_bytes >= vector_bytes) return (row_bytes + vector_bytes - 1) / vector_bytes;
  return is_register_width(row_bytes) ? 1 : 2;
}

}  // namespace restride::cpu

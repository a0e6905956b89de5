#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/arguments.h"

// The kernels that are compiled, and how a launch chooses one. All are the same source with some
// parts left out. A kernel with fewer parts needs fewer registers, so more of its blocks are
// resident at once, and more loads are in flight.

namespace restride::cuda {

/// The parts that a kernel has, or that some jobs need, as a set of bits.
using Abilities = std::uint8_t;

inline constexpr Abilities kDirectJobs = 1;
inline constexpr Abilities kRangeJobs = 2;
inline constexpr Abilities kBoxJobs = 4;
inline constexpr Abilities kAddends = 8;
/// The movers for rare operations and misaligned cells.
inline constexpr Abilities kCellByCell = 16;
/// The movers realign() and spread(). No job needs them, since narrower items do the same more
/// slowly.
inline constexpr Abilities kRows = 32;

inline constexpr Abilities kScratchJobs = kRangeJobs | kBoxJobs;

struct Kernel {
  const char* name;
  Abilities abilities;
  /// The compiler keeps to as few registers as let this many blocks share a multiprocessor.
  int resident_blocks;
};

/// tests/cuda/check_kernels.py checks that the compiler manages that without spilling registers.
/// Only the last kernel has a stack, which the rare casts need.
inline constexpr Kernel kKernels[] = {
    {"direct", kDirectJobs | kRows, 6},
    {"copy", kDirectJobs | kScratchJobs | kRows, 6},
    {"sum", kDirectJobs | kRangeJobs | kAddends, 5},
    {"general", kDirectJobs | kScratchJobs | kAddends | kCellByCell, 4}};

/// The index of the first kernel that has all that is needed.
constexpr std::size_t kernel_for(Abilities needed) {
  std::size_t index = 0;
  while ((needed & ~kKernels[index].abilities) != 0) ++index;
  return index;
}

/// A launch copies all of its kernel's parameter, however little of it is in use. So each kernel is
/// compiled with a parameter of each of these sizes.
inline constexpr std::size_t kParameterBytes[] = {1024, 8192, kMaxArgumentBytes};

/// The index of the first parameter that can hold `bytes` of arguments.
constexpr std::size_t parameter_for(std::size_t bytes) {
  std::size_t index = 0;
  while (kParameterBytes[index] < bytes) ++index;
  return index;
}

}  // namespace restride::cuda

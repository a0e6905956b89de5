#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cuda/backend.h"
#include "cuda/kernels.h"
#include "restride/plan.h"
#include "support/case.h"

namespace restride::test {

/// What the warps asked of global memory in one direction.
struct Traffic {
  /// The share of the sectors that was needed.
  double efficiency() const { return static_cast<double>(bytes) / (32.0 * sectors); }

  /// Of one lane, on average.
  double width() const { return static_cast<double>(bytes) / static_cast<double>(accesses); }

  /// A load may bring more bytes than its thread needs. Only those that it needs count here.
  std::int64_t bytes = 0;
  std::int64_t accesses = 0;
  /// The 32-byte sectors that each instruction of each warp touched.
  std::int64_t sectors = 0;
};

/// Plays the kernels on the host, one thread after another. It throws if two threads meet at a byte
/// of the scratch between two barriers, or if one needs a byte there that none has written. It
/// also throws if an access leaves the tensors, which a guard page would miss for an aligned word.
struct Emulator {
  /// Runs the program of a plan for the CPU.
  Runner runner_of(const Plan& plan);

  /// Of the blocks of a launch, and of the threads of a block.
  bool backwards = false;
  cuda::Limits limits = {};
  /// If set, only the blocks that it accepts run.
  std::function<bool(std::uint32_t block, std::uint32_t blocks)> sample = {};
  /// Whether to count sectors and bank cycles, which is slow.
  bool traces = false;

  int launches = 0;
  std::int64_t blocks = 0;
  /// Of the last launch.
  cuda::Kernel kernel = {};
  std::size_t parameter_bytes = 0;

  Traffic loads = {};
  Traffic stores = {};
  /// For each access of a warp to the scratch, the most words that it wants from one bank.
  std::int64_t bank_cycles = 0;
  /// The most that any block passes: in all, and before its first load from global memory.
  int barriers = 0;
  int barriers_before_a_load = 0;
  /// A thread's loads between two of its stores are in flight together. Entry n counts the bytes of
  /// global memory that were loaded in such a batch of n bytes, or for the last entry of more.
  std::vector<std::int64_t> bytes_by_batch = std::vector<std::int64_t>(65);
};

}  // namespace restride::test

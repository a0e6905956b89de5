#pragma once

#include <cstdint>
#include <functional>

#include "cuda/backend.h"
#include "restride/plan.h"
#include "support/case.h"

namespace restride::test {

/// What the warps asked of global memory in one direction.
struct Traffic {
  /// The share of the sectors that was needed.
  double efficiency() const { return static_cast<double>(bytes) / (32.0 * sectors); }

  /// Of one lane, on average.
  double width() const { return static_cast<double>(bytes) / static_cast<double>(accesses); }

  std::int64_t bytes = 0;
  std::int64_t accesses = 0;
  /// The 32-byte sectors that each instruction of each warp touched.
  std::int64_t sectors = 0;
};

/// Plays the kernel on the host, one thread after another. It throws if two threads meet at a byte
/// of the stage between two barriers, or if one reads a byte there that none has written.
struct Emulator {
  /// Runs the program of a plan for the CPU.
  Runner runner_of(const Plan& plan);

  void run(const plan::Program& program, const plan::Bindings& bindings);

  /// Of the blocks of a launch, and of the threads of a block.
  bool backwards = false;
  std::int64_t block_bytes = cuda::kMaxBlockBytes;
  /// If set, only the blocks that it accepts run.
  std::function<bool(std::uint32_t block, std::uint32_t blocks)> sample = {};
  /// Whether to count sectors and bank cycles, which is slow.
  bool traces = false;

  int launches = 0;
  std::int64_t blocks = 0;
  Traffic loads = {};
  Traffic stores = {};
  /// For each access of a warp to the stage, the most words that it wants from one bank.
  std::int64_t bank_cycles = 0;
};

}  // namespace restride::test

#pragma once

#include <cstdint>
#include <vector>

#include "cpu/kernels/machine.h"
#include "plan/program.h"

// A formula's instructions, as the CPU runs them on one block of cells.
//
//   array   the block's cells of an operand, of a result, or of a value that a later stage reads
//   stage   a loop over the block. A *sweep* runs many instructions on the machine. Any other stage
//           is one instruction that the machine lacks: a cast to another width, or a call
//   place   what a step of the machine addresses: an array, or one strip of a value that is put
//           aside while the accumulator is busy

namespace restride::cpu {

struct Stage {
  enum Kind : std::uint8_t { kSweep, kConversion, kCall };

  Kind kind;
  /// The formula's instructions that it does, apart from reads.
  std::vector<std::uint16_t> lines = {};
  /// For a sweep: the width of its cells in the accumulator, and the arrays that it uses.
  std::int64_t cell_bytes = 0;
  std::vector<std::uint16_t> arrays = {};
};

/// The stages of a formula, and the arrays between them.
struct Stages {
  struct Array {
    /// The instruction whose value it holds.
    std::uint16_t line;
    DType dtype;
    /// A stage that is no sweep takes it as one dense row, so it must lie in scratch memory.
    bool needs_scratch = false;
  };

  static constexpr std::uint16_t kNoArray = UINT16_MAX;

  explicit Stages(const plan::Formula& formula);

  std::vector<Stage> list;
  std::vector<Array> arrays;
  /// For each instruction.
  std::vector<std::uint16_t> array_of;
};

/// How the machine gets at an array.
enum class Reach : std::uint8_t {
  kRow,
  kSplat,     ///< A row of it is a single cell.
  kFetched,   ///< It is unlikely to be in the nearest cache, so it is fetched ahead.
  kStreamed,  ///< It is a result that bypasses the caches.
};

/// The machine's steps for all sweeps of a formula.
class MachineCode {
 public:
  /// There is a reach for each array. With `checks`, each
  /// instruction notes its faults in the byte of its line, at findings_place().
  MachineCode(const plan::Formula& formula, const Stages& stages, const std::vector<Reach>& reaches,
              bool checks);

  /// For whole strips, or else for single cells.
  const MachineStep* steps(std::size_t stage, bool is_wide) const {
    return (is_wide ? wide_ : narrow_).data() + first_steps_[stage];
  }

  /// The places are the arrays, then the findings, then this many strips.
  std::int64_t strips() const { return strips_; }

 private:
  class SweepCompiler;

  std::vector<MachineStep> wide_;
  std::vector<MachineStep> narrow_;
  std::vector<std::size_t> first_steps_;
  std::int64_t strips_ = 0;
};

inline std::size_t findings_place(const Stages& stages) { return stages.arrays.size(); }

}  // namespace restride::cpu

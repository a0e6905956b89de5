#pragma once

#include <cstdint>
#include <vector>

#include "cpu/kernels/machine.h"
#include "plan/program.h"

// A formula's instructions, as the CPU runs them on one block of cells.
//
//   array     the block's cells of an operand, of a result, or of a value that a later section
//   reads section   a loop over the block. A *sweep* runs many instructions on the machine. Any
//   other
//             section is one instruction that the machine lacks: a cast to another width, or a call
//   place     what a command of the machine addresses: an array, or one strip of a value that is
//             put aside while the accumulator is busy

namespace restride::cpu {

struct Section {
  enum Kind : std::uint8_t { kSweep, kConversion, kCall };

  Kind kind;
  /// The formula's instructions that it does, apart from reads.
  std::vector<std::uint16_t> lines = {};
  /// For a sweep: the width of its cells in the accumulator, and the arrays that it uses.
  std::int64_t cell_bytes = 0;
  std::vector<std::uint16_t> arrays = {};
};

/// The sections of a formula, and the arrays between them.
struct Sections {
  struct Array {
    /// The instruction whose value it holds.
    std::uint16_t line;
    DType dtype;
    /// A section that is no sweep takes it as one dense row, so it must lie in scratch memory.
    bool needs_scratch = false;
  };

  static constexpr std::uint16_t kNoArray = UINT16_MAX;

  explicit Sections(const plan::Formula& formula);

  std::vector<Section> list;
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

/// The cells that a sweep takes at a time, in rows of so many.
std::int64_t strip_cells(const Section& sweep, std::int64_t row_cells);

/// What the commands of a formula depend on, besides its instructions.
struct CodeVariant {
  auto operator<=>(const CodeVariant&) const = default;

  /// For each array.
  std::vector<Reach> reaches;
  /// The rows have at least so many cells.
  std::int64_t row_cells;
  /// Each instruction notes its faults in the byte of its line, at findings_place().
  bool checks;
};

/// The machine's commands for all sweeps of a formula.
class MachineCode {
 public:
  struct Sweep {
    const Machine* machine;
    std::int64_t strip_cells;
    std::vector<MachineCommand> commands = {};
    /// As in MachineRow.
    bool has_one_kernel = false;
  };

  MachineCode(const plan::Formula& formula, const Sections& sections, const CodeVariant& variant);

  const Sweep& sweep(std::size_t section) const { return sweeps_[section]; }

  /// The places are the arrays, then the findings, then this many strips.
  std::int64_t strips() const { return strips_; }

 private:
  /// For each section.
  std::vector<Sweep> sweeps_;
  std::int64_t strips_ = 0;
};

inline std::size_t findings_place(const Sections& sections) { return sections.arrays.size(); }

}  // namespace restride::cpu

#pragma once

#include <cstdint>

#include "cpu/kernels/kernels.h"

// The machine that does a formula's arithmetic. It needs no code to be made at run time.
//
// It has one register, the *accumulator*, which holds a *strip* of cells in eight vectors. A
// command combines the accumulator with memory and goes on to the next. The vectors are the
// arguments of a tail call from kernel to kernel, so they never leave the CPU's registers. For
// example, `(a + b) * 2` is
//
//   load a;  add b;  multiply by 2;  store the result
//
// All commands of one run have cells of one width. In the accumulator a bool is a mask of that
// width, and a 16-bit float is a float32.

namespace restride::cpu {

inline constexpr int kVectorsPerStrip = 8;
inline constexpr std::int64_t kMaxStripBytes = kVectorsPerStrip * 64;

enum class MachineOp : std::uint8_t {
  /// Adds the floating-point faults so far to byte `b` of place `a`, and clears them.
  kCheck,
  // With a 16-bit float as their type, these convert.
  kLoad,
  kStore,
  kRound,
  /// A quicker kRound, for the result of an operation on two bfloat16. Its NaNs need no care.
  kRoundResult,
  /// A store that bypasses the caches, if the strip starts at a cache line.
  kStream,
  /// Fetches the strip of `a` that lies `b.place` bytes further on.
  kPrefetch,
  // Their type has the width of the masks.
  kLoadBools,
  kStoreBools,

  // On the accumulator alone.
  kNeg,
  kAbs,
  kSqrt,
  kNot,
  kSquare,
  kIsNonzero,
  kMaskToNumber,
  kIntegerToFloat,

  // On the accumulator, which is on the left unless the name says otherwise, and `a`.
  kAdd,
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMinimum,
  kMaximum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,

  kSelect,  ///< `a` where the accumulator is true, else `b`.
  // The product of `a` and `b` is rounded before it is added. These spare a store and a load.
  kAddProduct,
  kSubtractProduct,
};

/// Which kernel a command has.
struct MachineForm {
  MachineOp op;
  CellType type = CellType::kUInt8;
  /// Whether the operand is one cell, which stands for all.
  bool a_is_splat = false;
  bool b_is_splat = false;
};

struct MachineOperand {
  /// An index into the addresses of a run.
  std::uint16_t place = 0;
  /// -1 for a row, whose address advances from strip to strip. 0 for a single cell or strip.
  std::int16_t advances = 0;
};

struct MachineKernel {
  /// Its real type depends on the ISA. A command without one ends the strip.
  void (*function)() = nullptr;
  /// Which of the commands that share the function it is.
  int member = 0;
};

struct MachineCommand {
  MachineKernel kernel;
  MachineOperand a;
  MachineOperand b;
};

/// One run of some commands.
struct MachineRow {
  const MachineCommand* commands;
  /// Whether all the commands share a function, which then goes from strip to strip by itself.
  bool has_one_kernel;
  char* const* places;
  std::int64_t cells;
  /// 1 for the kernels of single cells.
  std::int64_t strip_cells;
  /// The cell at which the second strip starts, and from which the rest follow. It may overlap the
  /// first, and the last may overlap the one before. Those cells are simply computed twice.
  std::int64_t second_strip;
};

/// The machine is built for each size of vector, and once more for rows that fill no strip.
struct Machine {
  /// 0 if it takes a single cell at a time.
  std::int64_t strip_bytes;
  MachineKernel (*kernel)(const MachineForm& form);
  void (*run)(const MachineRow& row);
};

namespace portable {
extern const Machine kStripMachine, kCellMachine;
}
namespace avx2 {
extern const Machine kStripMachine, kCellMachine;
}
namespace avx512 {
extern const Machine kStripMachine;
}
namespace neon {
extern const Machine kStripMachine, kCellMachine;
}

/// The Fault bits that this thread has had since the last call, which clears them.
std::uint8_t take_faults();

}  // namespace restride::cpu

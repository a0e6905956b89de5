#pragma once

#include <cstdint>

#include "cpu/kernels/kernels.h"

// The machine that does a formula's arithmetic. It needs no code to be made at run time.
//
// It has one register, the *accumulator*, which holds a *strip* of cells in eight vectors. A step
// combines the accumulator with memory and jumps to the next step's kernel. The vectors are the
// arguments of that tail call, so they never leave the CPU's registers. `(a + b) * 2` is
//
//   load a;  add b;  multiply by 2;  store the result;  end
//
// All steps of one run have cells of one width. In the accumulator a bool is a mask of that width,
// and a 16-bit float is a float32. Rows that are shorter than a strip are run one cell at a time.

namespace restride::cpu {

inline constexpr int kVectorsPerStrip = 8;

enum class MachineOp : std::uint8_t {
  kEnd,
  /// Adds the floating-point faults so far to byte `b` of place `a`, and clears them.
  kCheck,
  // With a 16-bit float as their type, these convert.
  kLoad,
  kStore,
  kRound,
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

/// Which kernel a step has.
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

struct MachineStep {
  MachineKernel kernel;
  MachineOperand a;
  MachineOperand b;
};

/// The Fault bits that this thread has had since the last call, which clears them.
std::uint8_t take_faults();

}  // namespace restride::cpu

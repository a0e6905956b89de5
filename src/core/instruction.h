#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/cell_ops.h"
#include "restride/span.h"

// The arithmetic that a formula can do. Each operation is done to every cell on its own, and rounds
// once, to the dtype of its result.

namespace restride {

enum class Op : std::uint8_t {
  kRead,  ///< Gives the cells of one of the formula's operands.
  // These three mean what a CellOp does, and take any dtype that one takes.
  kCast,
  kNeg,
  kAbs,

  kSqrt,
  kNot,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,  ///< NaN if either is. Of two zeros it gives either one.
  kMaximum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  ///< A count that is negative or not below the width shifts all bits out.
  kShiftRight,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kWhere,  ///< The second argument where the first is true, and else the third.
  kCall,   ///< Calls a Function.
};

std::string_view name_of(Op op);

constexpr Op op_of(CellOp cell_op) {
  switch (cell_op.action) {
    case CellOp::kNeg: return Op::kNeg;
    case CellOp::kAbs: return Op::kAbs;
    case CellOp::kCast: break;
  }
  return Op::kCast;
}

constexpr bool is_comparison(Op op) { return op >= Op::kEqual && op <= Op::kLessEqual; }

constexpr bool is_half(DType::Kind kind) {
  return kind == DType::kFloat16 || kind == DType::kBFloat16;
}

/// The dtypes of all operations from kSqrt to kWhere. Those on 16-bit floats compute in float32,
/// and may also have arguments of that type.
constexpr bool has_arithmetic(DType::Kind kind) { return kind <= DType::kFloat64; }

/// A floating-point exception. The bits are the ones that NumPy uses.
enum Fault : std::uint8_t { kDivideByZero = 1, kOverflow = 2, kInvalid = 8 };

inline constexpr std::size_t kMaxArguments = 4;

/// A loop of another library, in the form of the inner loop of a NumPy ufunc with one result. It
/// is called from many threads at once.
struct Function {
  friend bool operator==(const Function&, const Function&) = default;

  void (*loop)(char** cells, const std::intptr_t* count, const std::intptr_t* steps,
               void* data) = nullptr;
  void* data = nullptr;
  /// Bit i: all cells of argument i are equal, and the loop gets it with a step of 0.
  std::uint8_t scalar_arguments = 0;
};

/// An operation, without its arguments.
struct Computation {
  friend bool operator==(const Computation&, const Computation&) = default;

  Op op;
  /// The Fault bits that a run reports, under `name`.
  std::uint8_t watched = 0;
  /// What the user calls the operation. It lives for good, and may be null if nothing is watched.
  const char* name = nullptr;
  Function function = {};
};

/// About the time that an operation takes, in additions.
int cost_of(Op op);

/// One line of a formula. Its value is known by the line's number.
struct Instruction {
  friend bool operator==(const Instruction&, const Instruction&) = default;

  Span<std::uint16_t> arguments() const { return {argument_lines, argument_count}; }

  Computation computation;
  DType::Kind result;
  /// For kRead: which operand.
  std::uint16_t operand = 0;
  std::uint8_t argument_count = 0;
  /// Earlier lines.
  std::uint16_t argument_lines[kMaxArguments] = {};
};

/// A longer formula takes several passes. This bounds the scratch memory that one needs.
inline constexpr std::size_t kMaxInstructions = 256;

}  // namespace restride

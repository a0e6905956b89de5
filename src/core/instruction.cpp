#include "core/instruction.h"

namespace restride {

std::string_view name_of(Op op) {
  switch (op) {
    case Op::kRead: return "read";
    case Op::kCast: return "astype";
    case Op::kNeg: return "neg";
    case Op::kAbs: return "abs";
    case Op::kSqrt: return "sqrt";
    case Op::kNot: return "bitwise_not";
    case Op::kAdd: return "add";
    case Op::kSubtract: return "subtract";
    case Op::kMultiply: return "multiply";
    case Op::kDivide: return "divide";
    case Op::kMinimum: return "minimum";
    case Op::kMaximum: return "maximum";
    case Op::kAnd: return "bitwise_and";
    case Op::kOr: return "bitwise_or";
    case Op::kXor: return "bitwise_xor";
    case Op::kShiftLeft: return "left_shift";
    case Op::kShiftRight: return "right_shift";
    case Op::kEqual: return "equal";
    case Op::kNotEqual: return "not_equal";
    case Op::kLess: return "less";
    case Op::kLessEqual: return "less_equal";
    case Op::kWhere: return "where";
    case Op::kCall: return "call";
  }
  return {};
}

int cost_of(Op op) {
  if (op == Op::kCall) return 30;
  if (op == Op::kDivide || op == Op::kSqrt) return 8;
  return op == Op::kRead ? 0 : 1;
}

}  // namespace restride

#include "restride/arithmetic.h"

#include <algorithm>
#include <vector>

#include "api/front_end.h"
#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

Dims broadcast_shape(std::string_view op, Span<Value> operands) {
  Dims shape;
  for (const Value& operand : operands) {
    const Dims& own = operand.shape();
    while (shape.size() < own.size()) shape.insert(shape.begin(), 1);
    for (std::size_t i = 0; i < own.size(); ++i) {
      std::int64_t& extent = shape[shape.size() - own.size() + i];
      if (extent != 1 && own[i] != 1 && extent != own[i]) {
        fail(ErrorKind::kValue, op, "the operands have shapes ", operands[0].shape(), " and ", own,
             ", which do not broadcast");
      }
      if (extent == 1) extent = own[i];
    }
  }
  return shape;
}

bool takes(Op op, DType::Kind kind) {
  switch (op) {
    case Op::kSqrt:
    case Op::kDivide: return has_arithmetic(kind) && kind >= DType::kFloat16;
    case Op::kSubtract: return has_arithmetic(kind) && kind != DType::kBool;
    case Op::kNot:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor: return is_integer(kind) || kind == DType::kBool;
    case Op::kShiftLeft:
    case Op::kShiftRight: return is_integer(kind);
    default: return has_arithmetic(kind);
  }
}

/// The operands as values of their one dtype.
std::vector<Value> values_of(Op op, Span<ValueOrNumber> operands) {
  const Value* model = nullptr;
  for (const ValueOrNumber& operand : operands) {
    const auto* value = std::get_if<Value>(&operand.content());
    if (value == nullptr) continue;
    if (model != nullptr && model->dtype() != value->dtype()) {
      fail(ErrorKind::kType, name_of(op), "the operands have dtypes ", model->dtype(), " and ",
           value->dtype(), ", but must have one; convert with astype");
    }
    model = value;
  }
  if (model == nullptr) {
    fail(ErrorKind::kType, name_of(op), "both operands are numbers, but one must be a Value");
  }
  const DType dtype = model->dtype();
  if (!takes(op, dtype.kind())) {
    fail(ErrorKind::kType, name_of(op), "the dtype is ", dtype, ", which has no such operation");
  }
  std::vector<Value> values;
  for (const ValueOrNumber& operand : operands) {
    if (const auto* number = std::get_if<Scalar>(&operand.content())) {
      const graph::Fill fill = {map::make_source(dtype, to_constant(name_of(op), *number, dtype))};
      values.push_back(graph::Node::make(dtype, {}, fill));
    } else {
      values.push_back(std::get<Value>(operand.content()));
    }
  }
  return values;
}

Value apply(Op op, Span<ValueOrNumber> operands) {
  const std::vector<Value> values = values_of(op, operands);
  return front_end::computed({op}, values, is_comparison(op) ? DType::kBool : values[0].dtype());
}

/// Bools have the logical operations alone, and the others are made of those.
Value computed_on_bools(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::kAdd:
    case Op::kMaximum: return a | b;
    case Op::kEqual: return ~(a ^ b);
    case Op::kNotEqual: return a ^ b;
    case Op::kLess: return ~a & b;
    case Op::kLessEqual: return ~a | b;
    default: return a & b;
  }
}

}  // namespace

Value front_end::computed(const Computation& computation, Span<Value> operands, DType dtype) {
  const Op op = computation.op;
  const std::string_view name = computation.name != nullptr ? computation.name : name_of(op);
  if (op == Op::kCall) {
    const auto is_number = [](const Value& x) { return is_castable(x.dtype().kind()); };
    if (operands.size() > kMaxArguments || !is_castable(dtype.kind()) ||
        !std::all_of(operands.begin(), operands.end(), is_number)) {
      fail(ErrorKind::kType, name, "a function must take up to ", kMaxArguments, " numbers");
    }
  } else if (!takes(op, operands[operands.size() - 1].dtype().kind())) {
    fail(ErrorKind::kType, name, "the dtype is ", operands[operands.size() - 1].dtype(),
         ", which has no such operation");
  }
  const Dims shape = broadcast_shape(name, operands);
  check_shape(name, "the result", shape, dtype);
  const bool is_logical = op == Op::kAnd || op == Op::kOr || op == Op::kXor;
  if (operands.size() == 2 && op != Op::kCall && !is_logical &&
      operands[0].dtype() == DType::kBool) {
    return computed_on_bools(op, operands[0], operands[1]);
  }
  std::vector<Value> stretched;
  stretched.reserve(operands.size());
  for (const Value& operand : operands) {
    stretched.push_back(operand.shape() == shape ? operand : broadcast_to(operand, shape));
  }
  return graph::Node::make(dtype, shape, computation, std::move(stretched));
}

using Either = const ValueOrNumber&;

Value operator+(Either a, Either b) { return apply(Op::kAdd, {a, b}); }
Value operator-(Either a, Either b) { return apply(Op::kSubtract, {a, b}); }
Value operator*(Either a, Either b) { return apply(Op::kMultiply, {a, b}); }
Value operator/(Either a, Either b) { return apply(Op::kDivide, {a, b}); }
Value sqrt(const Value& x) { return apply(Op::kSqrt, {x}); }
Value minimum(Either a, Either b) { return apply(Op::kMinimum, {a, b}); }
Value maximum(Either a, Either b) { return apply(Op::kMaximum, {a, b}); }
Value operator==(Either a, Either b) { return apply(Op::kEqual, {a, b}); }
Value operator!=(Either a, Either b) { return apply(Op::kNotEqual, {a, b}); }
Value operator<(Either a, Either b) { return apply(Op::kLess, {a, b}); }
Value operator<=(Either a, Either b) { return apply(Op::kLessEqual, {a, b}); }
Value operator&(Either a, Either b) { return apply(Op::kAnd, {a, b}); }
Value operator|(Either a, Either b) { return apply(Op::kOr, {a, b}); }
Value operator^(Either a, Either b) { return apply(Op::kXor, {a, b}); }
Value operator~(const Value& x) { return apply(Op::kNot, {x}); }
Value operator<<(Either x, Either count) { return apply(Op::kShiftLeft, {x, count}); }
Value operator>>(Either x, Either count) { return apply(Op::kShiftRight, {x, count}); }

Value where(const Value& condition, Either a, Either b) {
  if (condition.dtype() != DType::kBool) {
    fail(ErrorKind::kType, "where", "the condition has dtype ", condition.dtype(),
         ", but must have bool");
  }
  std::vector<Value> values = values_of(Op::kWhere, {a, b});
  values.insert(values.begin(), condition);
  return front_end::computed({Op::kWhere}, values, values[1].dtype());
}

}  // namespace restride

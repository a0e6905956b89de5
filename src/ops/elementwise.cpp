#include "core/fail.h"
#include "core/layout.h"
#include "ops/float4.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

namespace restride {
namespace {

Value with_cell_op(const Value& x, CellOp cell_op) {
  return graph::Node::make(cell_op.result, x.shape(), cell_op, {x});
}

bool holds_float4(DType dtype) {
  return dtype == DType::kFloat4Pair || dtype == DType::kFloat4Packed;
}

/// Whether the cast is one of those that halve or double the last axis.
bool is_cast_of_pairs(DType from, DType to) {
  return (from == DType::kFloat4Pair && casts_with_float4(to)) ||
         (to == DType::kFloat4Pair && casts_with_float4(from));
}

Value cast_pairs(const Value& x, DType dtype) {
  Dims shape = x.shape();
  if (shape.empty()) {
    fail(ErrorKind::kValue, "astype", "x has shape (), but the cast from ", x.dtype(), " to ",
         dtype, " needs a last axis for the pairs");
  }
  if (x.dtype() == DType::kFloat4Pair) {
    shape.back() *= 2;
    check_shape("astype", "the result", shape, dtype);
    return ops::unpacked_from_float4(x, dtype, std::move(shape));
  }
  if (shape.back() % 2 != 0) {
    fail(ErrorKind::kValue, "astype", "x has shape ", shape,
         ", but its last axis must be even to make the pairs of ", dtype);
  }
  shape.back() /= 2;
  return ops::packed_to_float4(x, dtype, std::move(shape));
}

/// What to add to the error of a missing cast.
std::string_view advice_on_cast(DType from, DType to) {
  if (is_cast_of_pairs(from, to)) return " that keeps the shape; astype changes the last axis";
  return holds_float4(from) || holds_float4(to)
             ? "; packed fp4 casts only to and from float32 and bfloat16"
             : "";
}

}  // namespace

Value ops::cast(std::string_view op, const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  check_shape(op, "the result", x.shape(), dtype);
  if (!has_cast(x.dtype(), dtype)) {
    fail(ErrorKind::kType, op, "there is no cast from ", x.dtype(), " to ", dtype,
         advice_on_cast(x.dtype(), dtype));
  }
  if (dtype == DType::kFloat4Packed) return packed_to_float4(x, dtype, x.shape());
  if (x.dtype() == DType::kFloat4Packed) return unpacked_from_float4(x, dtype, x.shape());
  return with_cell_op(x, {CellOp::kCast, dtype.kind()});
}

Value astype(const Value& x, DType dtype) {
  return is_cast_of_pairs(x.dtype(), dtype) ? cast_pairs(x, dtype) : ops::cast("astype", x, dtype);
}

Value neg(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "neg", "x has dtype ", x.dtype(), ", which has no negative values");
  }
  return with_cell_op(x, {CellOp::kNeg, kind});
}

Value abs(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (kind == DType::kBool || is_unsigned_integer(kind)) return x;
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "abs", "x has dtype ", x.dtype(), ", which has no sign");
  }
  return with_cell_op(x, {CellOp::kAbs, real_kind(kind)});
}

// The one-shot calls.

void neg(const View& x, const MutableView& out) {
  ops::unary_one_shot("neg", x, out, [](const Value& value) { return neg(value); });
}

void abs(const View& x, const MutableView& out) {
  ops::unary_one_shot("abs", x, out, [](const Value& value) { return abs(value); });
}

void astype(const View& x, const MutableView& out) {
  ops::unary_one_shot("astype", x, out,
                      [&](const Value& value) { return astype(value, out.layout.dtype); });
}

void copy(const View& x, const MutableView& out) {
  ops::unary_one_shot("copy", x, out, [](const Value& value) { return value; });
}

}  // namespace restride

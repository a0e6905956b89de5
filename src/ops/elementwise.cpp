#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

Value with_cell_op(const Value& x, CellOp cell_op) {
  return graph::Node::make(cell_op.result, x.shape(), cell_op, {x});
}

}  // namespace

Value ops::cast(std::string_view op, const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  check_shape(op, "the result", x.shape(), dtype);
  if (!has_cast(x.dtype(), dtype)) {
    fail(ErrorKind::kType, op, "there is no cast from ", x.dtype(), " to ", dtype);
  }
  return with_cell_op(x, {CellOp::kCast, dtype.kind()});
}

Value astype(const Value& x, DType dtype) { return ops::cast("astype", x, dtype); }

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

}  // namespace restride

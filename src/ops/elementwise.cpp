#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

map::SourcePtr folded(const map::Source& constant, CellOp cell_op) {
  Constant cell = std::get<Constant>(constant.content);
  cell.resize(kMaxNumberBytes);
  // Both halves of a packed constant's byte hold the value.
  const bool packed = constant.dtype == DType::kFloat4Packed;
  apply_cell_op(cell_op, packed ? DType::kFloat4Pair : constant.dtype.kind(), constant.dtype.size(),
                cell.data());
  const DType dtype = cell_op.result;
  cell.resize(dtype.size());
  return std::make_shared<const map::Source>(map::Source{dtype, std::move(cell)});
}

map::Map with_cell_op(map::Map operand, CellOp cell_op) {
  const auto is_full = [](const map::Piece& piece) {
    return piece.cell_ops.size() == CellOps::kCapacity;
  };
  if (std::any_of(operand.pieces.begin(), operand.pieces.end(), is_full)) {
    operand = map::through_temporary(operand);
  }
  std::unordered_map<map::SourcePtr, map::SourcePtr> constants;
  for (map::Piece& piece : operand.pieces) {
    if (std::holds_alternative<Constant>(piece.source->content)) {
      map::SourcePtr& constant = constants[piece.source];
      if (!constant) constant = folded(*piece.source, cell_op);
      piece.source = constant;
    } else {
      piece.cell_ops.push(cell_op);
    }
  }
  operand.dtype = cell_op.result;
  return operand;
}

}  // namespace

map::Map ops::cast(std::string_view op, map::Map operand, DType dtype) {
  if (operand.dtype == dtype) return operand;
  check_shape(op, "the result", operand.shape, dtype);
  if (!has_cast(operand.dtype, dtype)) {
    fail(ErrorKind::kType, op, "there is no cast from ", operand.dtype, " to ", dtype);
  }
  return with_cell_op(std::move(operand), {CellOp::kCast, dtype.kind()});
}

Value astype(const Value& x, DType dtype) {
  return ops::to_value(ops::cast("astype", ops::map_of(x), dtype));
}

Value neg(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "neg", "x has dtype ", x.dtype(), ", which has no negative values");
  }
  return ops::to_value(with_cell_op(ops::map_of(x), {CellOp::kNeg, kind}));
}

Value abs(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (kind == DType::kBool || is_unsigned_integer(kind)) return x;
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "abs", "x has dtype ", x.dtype(), ", which has no sign");
  }
  return ops::to_value(with_cell_op(ops::map_of(x), {CellOp::kAbs, real_kind(kind)}));
}

}  // namespace restride

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

map::SourcePtr folded(const map::Source& constant, Step step) {
  Constant cell = std::get<Constant>(constant.content);
  cell.resize(kMaxNumberBytes);
  // Both halves of a packed constant's byte hold the value.
  const bool packed = constant.dtype == DType::kFloat4Packed;
  apply_step(step, packed ? DType::kFloat4Pair : constant.dtype.kind(), constant.dtype.size(),
             cell.data());
  const DType dtype = step.result;
  cell.resize(dtype.size());
  return std::make_shared<const map::Source>(map::Source{dtype, std::move(cell)});
}

map::Map with_step(map::Map operand, Step step) {
  const auto is_full = [](const map::Piece& piece) {
    return piece.steps.size() == Steps::kCapacity;
  };
  if (std::any_of(operand.pieces.begin(), operand.pieces.end(), is_full)) {
    operand = map::staged(operand);
  }
  std::unordered_map<map::SourcePtr, map::SourcePtr> constants;
  for (map::Piece& piece : operand.pieces) {
    if (std::holds_alternative<Constant>(piece.source->content)) {
      map::SourcePtr& constant = constants[piece.source];
      if (!constant) constant = folded(*piece.source, step);
      piece.source = constant;
    } else {
      piece.steps.push(step);
    }
  }
  operand.dtype = step.result;
  return operand;
}

}  // namespace

map::Map ops::cast(std::string_view op, map::Map operand, DType dtype) {
  if (operand.dtype == dtype) return operand;
  check_shape(op, "the result", operand.shape, dtype);
  if (!has_cast(operand.dtype, dtype)) {
    fail(ErrorKind::kType, op, "there is no cast from ", operand.dtype, " to ", dtype);
  }
  return with_step(std::move(operand), {Step::kCast, dtype.kind()});
}

Value astype(const Value& x, DType dtype) {
  return ops::to_value(ops::cast("astype", ops::map_of(x), dtype));
}

Value neg(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "neg", "x has dtype ", x.dtype(), ", which has no negative values");
  }
  return ops::to_value(with_step(ops::map_of(x), {Step::kNeg, kind}));
}

Value abs(const Value& x) {
  const DType::Kind kind = x.dtype().kind();
  if (kind == DType::kBool || is_unsigned_integer(kind)) return x;
  if (!is_integer(kind) && sign_bits(kind) == 0) {
    fail(ErrorKind::kType, "abs", "x has dtype ", x.dtype(), ", which has no sign");
  }
  return ops::to_value(with_step(ops::map_of(x), {Step::kAbs, real_kind(kind)}));
}

}  // namespace restride

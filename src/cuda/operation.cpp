#include "cuda/operation.h"

#include <algorithm>
#include <cstring>

namespace restride::cuda {
namespace {

std::uint64_t repeated(std::uint64_t pattern, std::int64_t bytes) {
  for (; bytes < 8; bytes *= 2) pattern |= pattern << 8 * bytes;
  return pattern;
}

/// `bits` in the last byte of each cell.
std::uint64_t in_last_bytes(std::uint64_t bits, std::int64_t size) {
  return repeated(bits << 8 * (size - 1), size);
}

bool is_common_float(DType::Kind kind) {
  return kind == DType::kFloat16 || kind == DType::kBFloat16 || kind == DType::kFloat32;
}

/// At most one cast, to a common float, and otherwise only operations on the signs of such floats.
/// Those commute with the cast.
bool is_float_cast(DType from, const CellOps& cell_ops, DType to) {
  const bool small_integer = is_integer(from.kind()) && from.size() <= 4;
  if (!small_integer && !is_common_float(from.kind())) return false;
  DType::Kind kind = from.kind();
  int casts = 0;
  for (const CellOp cell_op : cell_ops) {
    if (!is_common_float(cell_op.result)) return false;
    casts += cell_op.action == CellOp::kCast;
    kind = cell_op.result;
  }
  return is_common_float(to.kind()) && casts + (kind != to.kind()) <= 1;
}

/// The masks act on the result.
Operation with_sign_ops(Operation operation, const CellOps& cell_ops, DType dtype) {
  const SignMasks masks = sign_masks_of(cell_ops, dtype.kind());
  operation.keep = ~in_last_bytes(0xff ^ masks.keep, operation.dst_size);
  operation.flip = in_last_bytes(masks.flip, operation.dst_size);
  return operation;
}

}  // namespace

Operation number_operation_of(DType from, const CellOps& cell_ops, DType to) {
  Operation operation;
  operation.from = from.kind();
  operation.to = to.kind();
  operation.src_size = from.size();
  operation.dst_size = to.size();
  if (is_float_cast(from, cell_ops, to)) {
    operation.code = Operation::kFloatCast;
    return with_sign_ops(operation, cell_ops, to);
  }
  operation.code = Operation::kCellOps;
  operation.cell_ops = cell_ops;
  return operation;
}

Operation operation_of(DType from, const CellOps& cell_ops, DType to) {
  if (from != to) return number_operation_of(from, cell_ops, to);
  Operation operation;
  if (to == DType::kFloat4Packed) {
    operation.code = Operation::kLowNibbles;
    return with_sign_ops(operation, cell_ops, to);
  }
  if (cell_ops.empty()) return operation;

  operation.src_size = operation.dst_size = DType(real_kind(to.kind())).size();
  const auto on_signs = [&](CellOp cell_op) { return is_sign_op(cell_op, to.kind()); };
  if (std::all_of(cell_ops.begin(), cell_ops.end(), on_signs)) {
    return with_sign_ops(operation, cell_ops, to);
  }
  const CellOp::Action first = cell_ops.begin()->action;
  if (cell_ops.size() > 1 || first == CellOp::kCast || !is_integer(to.kind())) {
    return number_operation_of(from, cell_ops, to);
  }
  if (first == CellOp::kAbs && is_unsigned_integer(to.kind())) return {};
  operation.code = first == CellOp::kNeg ? Operation::kIntegerNeg : Operation::kIntegerAbs;
  operation.flip = in_last_bytes(0x80, to.size());
  return operation;
}

Operation operation_of(Span<unsigned char> constant, DType dtype) {
  Operation operation;
  for (std::size_t period = 1; period <= 8 && constant.size() % period == 0; period *= 2) {
    if (!std::equal(constant.begin() + period, constant.end(), constant.begin())) continue;
    std::uint64_t pattern = 0;
    std::memcpy(&pattern, constant.data(), period);
    operation.code = dtype == DType::kFloat4Packed ? Operation::kLowNibbles : Operation::kFill;
    operation.keep = 0;
    operation.flip = repeated(pattern, static_cast<std::int64_t>(period));
    operation.src_size = operation.dst_size = period;
    break;
  }
  return operation;
}

}  // namespace restride::cuda

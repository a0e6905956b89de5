#include "core/cell_ops.h"

namespace restride {

void CellOps::push(CellOp cell_op) {
  // After neg or abs of the same type, abs makes that one idle, and so does a second neg.
  while (cell_op.action != CellOp::kCast && size_ > 0) {
    const CellOp last = cell_ops_[size_ - 1];
    if (last.action == CellOp::kAbs && cell_op.action == CellOp::kAbs &&
        last.result == cell_op.result)
      return;
    if (last != CellOp{CellOp::kNeg, cell_op.result}) break;
    cell_ops_[--size_] = {};
    if (cell_op.action == CellOp::kNeg) return;
  }
  cell_ops_[size_++] = cell_op;
}

SignMasks sign_masks_of(const CellOps& cell_ops, DType::Kind kind) {
  SignMasks masks;
  for (const CellOp cell_op : cell_ops) {
    if (cell_op.action != CellOp::kCast) masks.add(cell_op.action, kind);
  }
  return masks;
}

void append(std::string& text, const CellOps& cell_ops) {
  for (const CellOp& cell_op : cell_ops) {
    if (&cell_op != cell_ops.begin()) text += ", ";
    if (cell_op.action == CellOp::kCast) {
      text += "to " + DType(cell_op.result).name();
    } else {
      text += cell_op.action == CellOp::kNeg ? "neg" : "abs";
    }
  }
}

}  // namespace restride

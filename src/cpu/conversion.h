#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/cell_ops.h"
#include "cpu/kernels/kernels.h"

// The cell operations of a piece (neg, abs and casts), in the form of kernels.

namespace restride::cpu {

/// A kernel that changes each cell of rows that are dense on both sides.
struct CellKernel {
  /// The parameters of the rare operations that have no vector kernel.
  struct ScalarOp {
    CellOp cell_op;
    DType::Kind kind;
  };

  /// The innermost loop of the kernel's box, for a row of so many cells.
  BoxLoop row(std::int64_t cells) const {
    return {cells * numbers_per_cell, dst_bytes / numbers_per_cell, src_bytes / numbers_per_cell};
  }

  Kernel kernel;
  /// The size of a cell before and after.
  std::int64_t src_bytes;
  std::int64_t dst_bytes;
  /// 2 if the kernel treats a complex cell as two real ones.
  std::int64_t numbers_per_cell = 1;
  union {
    Masks masks;
    SmallFloat format;
    ScalarOp scalar;
  } parameters = {};
};

/// What some cell operations do to cells of one dtype.
struct Conversion {
  CellOps cell_ops = {};
  DType dtype;
  /// Set if the operations are a float's neg and abs, or an integer's neg. Most kernels can apply
  /// masks on their way.
  std::optional<Masks> masks = {};
  /// How a kernel that rearranges the cells could convert them too, or kNone if it cannot.
  Finish finish = Finish::kNone;
  /// The kernels to run in turn. A cast that has no kernel of its own takes two or three, through a
  /// type that loses nothing.
  std::vector<CellKernel> cell_kernels = {};
  /// The sizes of a cell before, between and after those kernels, added up.
  std::int64_t all_cell_bytes;
  /// Set instead of the kernels for bytes of packed fp4, whose halves come from two places.
  std::optional<NibblePair> nibble_pair = {};
};

/// What some neg and abs do to a byte of packed fp4.
inline NibbleSigns nibble_signs(const CellOps& cell_ops) {
  NibbleSigns signs = {0xff, 0};
  for (const CellOp cell_op : cell_ops) {
    signs.flip = cell_op.action == CellOp::kNeg ? signs.flip ^ 0x88 : 0;
    if (cell_op.action == CellOp::kAbs) signs.keep = 0x77;
  }
  return signs;
}

}  // namespace restride::cpu

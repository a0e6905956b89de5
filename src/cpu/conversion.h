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
  CellOps cell_ops;
  DType dtype;
  /// Set if the operations only flip or clear sign bits. Most kernels can do that on their way.
  std::optional<Masks> masks;
  /// Whether the operations are one cast to float32, from an integer that zeros extend to an int32.
  bool widens_to_float;
  /// The kernels to run in turn. A cast that has no kernel of its own takes two or three, through a
  /// type that loses nothing.
  std::vector<CellKernel> cell_kernels;
  /// The sizes of a cell before, between and after those kernels, added up.
  std::int64_t all_cell_bytes;
};

}  // namespace restride::cpu

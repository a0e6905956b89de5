#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/cell_ops.h"
#include "cpu/kernels/kernels.h"

// How the steps of a piece become kernels.

namespace restride::cpu {

/// One kernel over dense cells.
struct Stage {
  /// For the rare steps that have no vector kernel.
  struct ScalarStep {
    CellOp cell_op;
    DType::Kind kind;
  };

  /// The row of the kernel's box.
  Stride row(std::int64_t cells) const {
    return {cells * parts, dst_bytes / parts, src_bytes / parts};
  }

  Kernel kernel;
  std::int64_t src_bytes;
  std::int64_t dst_bytes;
  /// 2 where the kernel takes the parts of a complex number as cells.
  std::int64_t parts = 1;
  union {
    Masks masks;
    SmallFloat format;
    ScalarStep scalar;
  } parameters = {};
};

struct Conversion {
  Conversion(const CellOps& cell_ops, DType dtype);

  CellOps cell_ops;
  DType dtype;
  /// The same effect, if the steps only touch sign bits.
  std::optional<Masks> masks;
  /// Whether they are just a cast to float32 from an integer that zeros extend to an int32.
  bool widens_to_float;
  /// A cast without a kernel of its own takes two or three, through a type that loses nothing.
  std::vector<Stage> stages;
  /// A cell's size before, between and after the stages, added up.
  std::int64_t all_cell_bytes;
};

}  // namespace restride::cpu

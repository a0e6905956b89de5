#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ascend/chip.h"
#include "ascend/format.h"
#include "core/cell_ops.h"

namespace restride::ascend {

/// What the vector unit does to a tile between its load and its store. The load fills half 0.
struct VectorProgram {
  std::vector<VectorOp> ops;
  std::uint8_t result_half = 0;
  bool uses_both_halves = false;
  /// Over all dtypes that the cells pass through.
  std::int64_t narrowest_cell_bytes = 0;
  std::int64_t widest_cell_bytes = 0;
};

/// Refuses, as an error of `op`, a step that the chip has no instructions for.
VectorProgram compile_cell_ops(std::string_view op, const Chip& chip, DType dtype,
                               const CellOps& cell_ops);

/// Fills cells of 1, 2 or 4 bytes, such that each 4 bytes are `word`.
VectorProgram compile_fill(std::int64_t cell_bytes, std::uint32_t word);

/// Gives the bytes that start half a byte into half 0, if half 1 starts a whole byte into it.
VectorProgram compile_nibble_shift();

}  // namespace restride::ascend

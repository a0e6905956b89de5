#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/select/block_builder.h"

// The three candidates that use the transpose kernel. The parts need no cell kernels, and for the
// first two their rows have been merged into cells.

namespace restride::cpu {

/// The kernel takes the part as it lies: its innermost loop is dense in the destination, and
/// another follows the rows of the source. This candidate also takes a cast that is a Finish.
struct Transpose {
  /// The index of that other loop.
  std::size_t source_loop;
  TransposeVariant variant;
  double cycles;
};

std::optional<Transpose> propose_transpose(const Part& part);
void add_transpose(BlockBuilder& block, Part part, const Transpose& transpose);

/// The same, if the rows of the destination are whole cache lines, which the kernel then streams.
struct StreamedTranspose {
  Transpose squares;
};

std::optional<StreamedTranspose> propose_streamed_transpose(const Part& part);
void add_streamed_transpose(BlockBuilder& block, Part part, const StreamedTranspose& transpose);

/// The part reads across the order of its source, but its loops are too short for the kernel, or
/// skip cells. So it is collected into a dense matrix in scratch memory, which is transposed there
/// and then copied out.
struct Matrix {
  /// The part's loops: those that repeat, those that pick a row of the matrix, in the order of the
  /// destination, and those that pick a column, in the order of the source.
  map::Loops repeats;
  map::Loops row_loops;
  map::Loops column_loops;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// The sides, raised to the least that the kernel takes.
  std::int64_t padded_rows = 0;
  std::int64_t padded_columns = 0;
  /// For the matrix and its transpose.
  std::int64_t scratch_bytes = 0;
  double cycles = 0;
};

std::optional<Matrix> propose_matrix(const Part& part);
void add_matrix(BlockBuilder& block, Part part, const Matrix& matrix);

/// Several parts are columns of one width that lie side by side, as the inputs of a stack along the
/// last axis do. Each is collected into a row of scratch memory, and those rows are transposed.
struct Panel {
  double cycles;
};

/// The parts share `depth` loops.
std::optional<Panel> propose_panel(Parts parts, std::size_t depth);
void add_panel(BlockBuilder& block, Parts columns);

}  // namespace restride::cpu

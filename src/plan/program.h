#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/cell_ops.h"
#include "core/instruction.h"
#include "map/loops.h"
#include "restride/tensor.h"

// A plan as every back end receives it: passes of pieces between numbered buffers. Offsets and
// steps are in bytes, except in a target of dtype kFloat4Packed, where both sides count half-bytes.

namespace restride::plan {

struct Buffer {
  enum Space : std::uint8_t { kInput, kOutput, kWorkspace, kConstants };

  friend bool operator==(Buffer, Buffer) = default;

  Space space;
  std::uint32_t index;  ///< Which input or output; otherwise 0.
};

/// A term of a source offset that is known only when the plan runs.
struct Shift {
  Buffer starts;
  DType::Kind kind;     ///< The integer type of the start,
  std::int64_t offset;  ///< and where in `starts` it lies, in bytes.
  std::int64_t extent;
  std::int64_t max_start;
  std::int64_t stride;

  /// The term, given the address of the buffer `starts`.
  RESTRIDE_HOST_DEVICE std::int64_t evaluate(const void* starts_base) const {
    const Number number = load_number(kind, static_cast<const char*>(starts_base) + offset);
    const auto start = static_cast<std::int64_t>(number.real);
    const bool is_huge = start < 0 && number.form == Number::kUnsigned;
    return (is_huge ? max_start : clamped_start(start, extent, max_start)) * stride;
  }
};

/// A tidy walk, whose loops count cells. A constant's source steps are all 0, and it has no
/// cell_ops.
struct Piece : map::Walk {
  static constexpr std::int32_t kNoShifts = -1;

  Buffer source;
  DType source_dtype;
  CellOps cell_ops;
  /// The entry of Program::shift_lists whose shifts add to `src`.
  std::int32_t shift_list = kNoShifts;
};

/// A dense real tensor with as many cells as a target, in the same order. Cell i of an addend's
/// target takes the addend times 1, -1 or 0, as cell i here is positive, negative, or zero or NaN.
struct Signs {
  Buffer buffer;
  std::int64_t offset;  ///< Of cell 0.
  DType dtype;
};

/// A piece that is added to what its cells hold. Its loops nest, it reads no constant, and it has
/// no `shift_list`.
struct Addend : Piece {
  /// The piece is added once per index of these loops, in C order, from a source moved by their
  /// steps. Their destination steps are 0.
  map::Loops repeats = {};
  /// The entry of Program::shift_lists whose shifts add to `dst`. They keep it inside the target.
  std::int32_t dst_shift_list = kNoShifts;
  std::optional<Signs> signs = {};
};

/// One tensor that a pass writes. Its pieces are sorted by `dst`. They write each cell once, but
/// for those cells that a formula of the pass writes.
///
/// A target with addends *sums*; only gradients do. Each of its cells is, bit for bit:
///
///     total = the cell that `pieces` give, after their cell_ops, cast to sum_dtype
///     for each addend that lands on the cell, in order, and each of its repeats, in order:
///         total += the addend's cell, after its cell_ops, cast to sum_dtype, times its sign if any
///     total, cast to dtype
///
/// So there the cell_ops of a piece may end in any floating or complex type, and not only in
/// `dtype`. A target that sums is dense, its loops nest, none of its pieces has a `shift_list`, and
/// it overlaps no input.
struct Target {
  Buffer buffer;
  /// Packed fp4 that falls on whole bytes on both sides has become kFloat4Pair.
  DType dtype;
  std::int64_t cells;
  /// From the lowest to the highest offset written.
  Interval footprint;
  /// Whether the loops of all pieces nest. They do unless the output's axes interleave in memory.
  bool nests;
  std::vector<Piece> pieces;
  std::vector<Addend> addends = {};
  /// Float32 or float64; for a complex `dtype`, complex64 or complex128. Signs scale both parts.
  DType sum_dtype = {};

  bool sums() const { return !addends.empty(); }
};

/// A box of a formula's cells, and the strided memory that they are read from or written to.
struct Patch {
  /// A walk whose source is that memory.
  Piece as_piece() const {
    Piece piece = {{0, offset, {}}, buffer, dtype, cell_ops, shift_list};
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] > 1) piece.loops.push_back({extents[axis], 0, strides[axis]});
    }
    return piece;
  }

  Dims start;
  Dims extents;
  /// They are 0 where the extent is 1.
  Dims strides;
  Buffer buffer;
  std::int64_t offset;
  /// Of the cells in memory.
  DType dtype;
  /// Done after reading, or before writing.
  CellOps cell_ops;
  std::int32_t shift_list = Piece::kNoShifts;
};

/// Arithmetic on operands of one shape, cell by cell.
struct Formula {
  struct Result {
    /// The instruction whose value it is. No two results have the same.
    std::uint16_t line;
    /// They need not cover the shape, and may hold a cell of it several times.
    std::vector<Patch> patches;
  };

  Dims shape;
  /// The patches of each cover the shape exactly once.
  std::vector<std::vector<Patch>> operands;
  std::vector<Instruction> instructions;
  std::vector<Result> results;
};

/// Its targets and formulas are independent. It reads inputs, constants, and what earlier passes
/// wrote.
struct Pass {
  std::vector<Target> targets;
  std::vector<Formula> formulas;
};

/// Each target in the workspace starts at a multiple of this, as does the workspace itself.
inline constexpr std::int64_t kWorkspaceAlignment = 512;

struct Program {
  /// All that some offsets may become when the shifts of a list, or kNoShifts, are added.
  Interval at_any_start(Interval offsets, std::int32_t shift_list) const {
    if (shift_list == Piece::kNoShifts) return offsets;
    for (const Shift& shift : shift_lists[shift_list]) {
      (shift.stride < 0 ? offsets.lo : offsets.hi) += shift.max_start * shift.stride;
    }
    return offsets;
  }

  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  /// Target i of the last pass is output i. The others write the workspace.
  std::vector<Pass> passes;
  std::vector<std::vector<Shift>> shift_lists;
  /// The buffer kConstants: one cell after another, each at a multiple of 16 bytes.
  std::vector<unsigned char> constants;
  std::int64_t workspace_bytes = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  bool has_formulas = false;
  /// Whether a formula calls a Function, and whether one watches for faults.
  bool calls_functions = false;
  bool watches_faults = false;
};

}  // namespace restride::plan

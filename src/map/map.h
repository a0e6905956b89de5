#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "core/cell_ops.h"
#include "core/constant.h"
#include "core/instruction.h"
#include "map/loops.h"
#include "restride/span.h"
#include "restride/tensor.h"

namespace restride::map {

struct Source;
using SourcePtr = std::shared_ptr<const Source>;

/// Part of a result: a walk over one source. Destination offsets are flat indexes of cells in C
/// order; source offsets are in the unit of the source's strides.
struct Piece : Walk {
  SourcePtr source;
  CellOps cell_ops;
};

/// Where every cell of a tensor comes from. The pieces are tidy, their loops nest, and they cover
/// the tensor exactly once. A tensor of no bytes has no pieces.
struct Map {
  DType dtype;
  Dims shape;
  std::vector<Piece> pieces;
  /// The most operands of any concat behind this map, which raises its budget of pieces.
  std::size_t operands = 1;
};

/// One of the plan's inputs. Its identity is the address of its Source.
struct Input {
  Layout layout;
};

/// Adds `stride * start` to a source offset, where `start` is an integer that is read from
/// `starts` when the plan runs, counted from `extent` if negative, and clamped to [0, max_start].
struct Shift {
  SourcePtr starts;
  std::int64_t starts_offset;
  std::int64_t extent;
  std::int64_t max_start;
  std::int64_t stride;
};

/// A term of a sum, as plan::Addend describes it. The strides of its shifts count cells.
struct Addend : Piece {
  Loops repeats;
  std::vector<Shift> dst_shifts;
  SourcePtr signs;
};

/// A map that an earlier pass writes to the workspace, dense and in C order. Only a gradient has
/// addends, and is then summed as plan::Target describes.
struct Temporary {
  Map map;
  std::vector<Addend> addends = {};
  DType sum_dtype = {};
};

/// An input or a temporary, seen through run-time shifts.
struct Shifted {
  SourcePtr base;
  std::vector<Shift> shifts;
};

/// Arithmetic on maps of one shape, cell by cell. Its value is that of its last instruction. As a
/// source it counts as dense and in C order, though its cells go straight to their readers' places
/// where they can.
struct Formula {
  Dims shape;
  /// Long chains copy their formulas often, so the copies share these.
  std::vector<std::shared_ptr<const Map>> operands;
  std::vector<Instruction> instructions;
};

struct Source {
  using Content = std::variant<Input, Constant, Temporary, Shifted, Formula>;

  Source(DType dtype, Content content);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// As it is read. A temporary may be written in another dtype, which is that of its map.
  DType dtype;
  Content content;
  /// The longest line of temporaries and formulas that this source waits for, itself included.
  int depth = 0;
};

inline SourcePtr make_source(DType dtype, Source::Content content) {
  return std::make_shared<const Source>(dtype, std::move(content));
}

/// Whether the source is made from others, unlike an input or a constant.
inline bool is_derived(const Source& source) {
  return !std::holds_alternative<Input>(source.content) &&
         !std::holds_alternative<Constant>(source.content);
}

/// Calls `visit(source)` for each source that is read directly, perhaps more than once.
template <class Visit>
void for_each_read(const Temporary& temporary, Visit visit) {
  for (const Piece& piece : temporary.map.pieces) visit(piece.source);
  for (const Addend& addend : temporary.addends) {
    visit(addend.source);
    if (addend.signs) visit(addend.signs);
    for (const Shift& shift : addend.dst_shifts) visit(shift.starts);
  }
}

template <class Visit>
void for_each_read(const Source::Content& content, Visit visit) {
  if (const auto* temporary = std::get_if<Temporary>(&content)) {
    for_each_read(*temporary, visit);
  } else if (const auto* shifted = std::get_if<Shifted>(&content)) {
    visit(shifted->base);
    for (const Shift& shift : shifted->shifts) visit(shift.starts);
  } else if (const auto* formula = std::get_if<Formula>(&content)) {
    for (const std::shared_ptr<const Map>& operand : formula->operands) {
      for (const Piece& piece : operand->pieces) visit(piece.source);
    }
  }
}

/// The derived sources among `roots` and among all that those read, directly or not. Each comes
/// once, and after all that it reads.
std::vector<SourcePtr> derived_sources(Span<SourcePtr> roots);

/// All of a source that lies in `layout`.
Map view_map(const SourcePtr& source, const Layout& layout);

/// All of a new input, whose layout is checked already.
Map input_map(const SourcePtr& input);

SourcePtr temporary_source(Temporary temporary);

/// The same tensor as one piece that reads the workspace.
Map through_temporary(const Map& map);

/// Past this many pieces, one more pass costs less than planning and dispatching them.
std::size_t piece_budget(const Map& map);

/// rejoin() for pieces of the same source and cell_ops.
void rejoin(std::vector<Piece>& pieces);

}  // namespace restride::map

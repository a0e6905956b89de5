#include "map/map.h"

#include <algorithm>

#include "core/fail.h"
#include "core/layout.h"

namespace restride::map {
namespace {

/// Sources refer to each other, and are lowered and destroyed by recursion.
constexpr int kMaxDepth = 256;

}  // namespace

Map view_map(const SourcePtr& source, const Layout& layout) {
  Map map = {layout.dtype, layout.shape, {}};
  std::int64_t dst_step = restride::cell_count(layout.shape);
  if (dst_step == 0 || layout.dtype.size() == 0) return map;
  Piece& piece = map.pieces.emplace_back();
  piece.source = source;
  piece.src = layout.odd_start;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    dst_step /= layout.shape[axis];
    piece.loops.push_back({layout.shape[axis], dst_step, layout.strides[axis]});
  }
  tidy(piece);
  return map;
}

Map input_map(const SourcePtr& input) {
  return view_map(input, std::get<Input>(input->content).layout);
}

SourcePtr temporary_source(Temporary temporary) {
  int depth = 0;
  for (const Piece& piece : temporary.map.pieces) depth = std::max(depth, piece.source->depth);
  for (const Addend& addend : temporary.addends) {
    depth = std::max({depth, addend.source->depth, addend.signs ? addend.signs->depth : 0});
    for (const Shift& shift : addend.dst_shifts) depth = std::max(depth, shift.starts->depth);
  }
  if (depth == kMaxDepth) {
    fail(ErrorKind::kValue, "chain", "it needs more than ", kMaxDepth,
         " passes in a row, which is the limit");
  }
  const DType dtype = temporary.map.dtype;
  return std::make_shared<const Source>(Source{dtype, std::move(temporary), depth + 1});
}

Map through_temporary(const Map& map) {
  return view_map(temporary_source({map}), Layout(map.dtype, map.shape));
}

std::size_t piece_budget(const Map& map) {
  constexpr std::size_t kLeastPieces = 512;
  constexpr std::size_t kPiecesPerOperand = 32;
  return std::max<std::size_t>(kLeastPieces, kPiecesPerOperand * map.operands);
}

void rejoin(std::vector<Piece>& pieces) {
  rejoin(pieces, [](const Piece& a, const Piece& b) {
    return a.source == b.source && a.cell_ops == b.cell_ops;
  });
}

}  // namespace restride::map

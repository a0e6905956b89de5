#include "map/strides.h"

#include "core/layout.h"
#include "map/cut.h"

namespace restride::map {

std::vector<Piece> with_dst_strides(const Map& map, const Dims& strides) {
  if (map.pieces.empty()) return {};

  // Axes that stay neighbours are not cut apart, which spares pieces.
  Dims extents;
  Dims new_strides;
  for (std::size_t axis = 0; axis < map.shape.size(); ++axis) {
    if (map.shape[axis] == 1) continue;
    if (!extents.empty() && new_strides.back() == map.shape[axis] * strides[axis]) {
      extents.back() *= map.shape[axis];
      new_strides.back() = strides[axis];
    } else {
      extents.push_back(map.shape[axis]);
      new_strides.push_back(strides[axis]);
    }
  }
  const Dims old_strides = dense_strides(extents, 1);
  const auto moved = [&](std::int64_t flat) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      offset += flat / old_strides[axis] * new_strides[axis];
      flat %= old_strides[axis];
    }
    return offset;
  };

  std::vector<Piece> pieces = aligned_pieces(map, old_strides, piece_budget(map));
  for (Piece& piece : pieces) {
    piece.dst = moved(piece.dst);
    for (Loop& loop : piece.loops) loop.dst_step = moved(loop.dst_step);
    tidy(piece);
  }
  return pieces;
}

Map permuted(const Map& operand, const Dims& order) {
  Map result = {operand.dtype, {}, {}, operand.operands};
  for (const std::int64_t axis : order) result.shape.push_back(operand.shape[axis]);
  const Dims dense = dense_strides(result.shape, 1);
  Dims strides(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = dense[i];
  result.pieces = with_dst_strides(operand, strides);
  rejoin(result.pieces);
  return result;
}

std::optional<Dims> view_strides(const Map& map) {
  if (map.pieces.size() != 1) return std::nullopt;
  Loops loops = map.pieces[0].loops;
  Dims strides(map.shape.size());
  for (std::size_t axis = map.shape.size(); axis-- > 0;) {
    const std::int64_t extent = map.shape[axis];
    if (extent == 1) continue;
    Loop& inner = loops.back();
    if (inner.count % extent != 0) return std::nullopt;
    strides[axis] = inner.src_step;
    inner = {inner.count / extent, 0, inner.src_step * extent};
    if (inner.count == 1) loops.pop_back();
  }
  return strides;
}

bool lies_in_memory(const Map& map) {
  if (!view_strides(map) || !map.pieces[0].cell_ops.empty()) return false;
  const Source::Content& content = map.pieces[0].source->content;
  return std::holds_alternative<Input>(content) || std::holds_alternative<Temporary>(content);
}

}  // namespace restride::map

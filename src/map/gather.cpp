#include "map/gather.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "core/fail.h"
#include "core/layout.h"
#include "map/cut.h"
#include "map/strides.h"

namespace restride::map {
namespace {

/// With this pitch or more, a back end takes the slices of two indices to share no cache line.
constexpr int kMinPitchBits = 6;

/// One piece of the result, from a piece of the table that is aligned at the axis. It gives nothing
/// if that piece lacks some of the axis, is a gather itself, or if the offsets would not fit.
std::optional<Piece> gathered_piece(const Piece& whole, const Axis& axis, const Map& indices) {
  const Piece& reader = indices.pieces[0];
  Lookup lookup = {
      .indices = {indices.dtype, indices.shape, view_strides(indices).value_or(Dims{})},
      .indices_offset = reader.src,
      .table_offset = whole.src,
      .extent = axis.extent,
      .reach = src_footprint(whole, whole.source->dtype.size())};
  const std::int64_t period = restride::cell_count(indices.shape) * axis.stride;
  Piece piece = whole;
  piece.dst = whole.dst / axis.period() * period + whole.dst % axis.stride;
  piece.src = 0;
  piece.loops.clear();
  for (Loop loop : whole.loops) {
    if (loop.dst_step >= axis.period()) {
      loop.dst_step = loop.dst_step / axis.period() * period;
    } else if (axis.owns(loop)) {
      lookup.axis.push_back(loop);
      continue;
    }
    piece.loops.push_back(loop);
  }
  if (cell_count(Walk{0, 0, lookup.axis}) != axis.extent ||
      std::holds_alternative<Gathered>(whole.source->content)) {
    return std::nullopt;
  }

  const auto slice_bytes =
      static_cast<std::uint64_t>(src_footprint(piece, whole.source->dtype.size()).size());
  lookup.pitch_bits = std::max<int>(kMinPitchBits, std::bit_width(2 * slice_bytes - 1));
  std::int64_t pitch = std::int64_t{1} << lookup.pitch_bits;
  if (size_product(footprint(lookup.indices).size(), pitch) > kMaxBytes) return std::nullopt;
  if (std::holds_alternative<Constant>(whole.source->content)) {
    piece.src = whole.src;
    pitch = 0;
  } else {
    piece.source =
        make_source(whole.source->dtype, Gathered{whole.source, reader.source, std::move(lookup)});
  }
  for (const Loop& loop : reader.loops) {
    piece.loops.push_back({loop.count, loop.dst_step * axis.stride, loop.src_step * pitch});
  }
  tidy(piece);
  return piece;
}

/// The gather, if it can read the table where that lies.
std::optional<Map> gathered_in_place(const Map& table, const Map& indices, std::size_t axis) {
  Map result = {
      table.dtype, Dims(table.shape.begin(), table.shape.begin() + axis), {}, table.operands};
  for (const std::int64_t extent : indices.shape) result.shape.push_back(extent);
  for (std::size_t i = axis + 1; i < table.shape.size(); ++i)
    result.shape.push_back(table.shape[i]);

  const Axis along(table.shape, axis);
  bool reads_indices = false;
  for (const Piece& whole :
       aligned_pieces(table, {along.period(), along.stride}, piece_budget(table))) {
    std::optional<Piece> piece = gathered_piece(whole, along, indices);
    if (!piece) return std::nullopt;
    reads_indices |= std::holds_alternative<Gathered>(piece->source->content);
    result.pieces.push_back(*std::move(piece));
  }
  // A table of constants needs no index, but a run must still find the indices to check them.
  return reads_indices ? std::optional(std::move(result)) : std::nullopt;
}

/// The table as one piece that reads the workspace, where each slice is dense.
Map with_dense_slices(const Map& table, std::size_t axis) {
  Dims order(table.shape.size());
  std::iota(order.begin(), order.end(), 0);
  Dims way_back = order;
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  std::rotate(way_back.begin(), way_back.begin() + 1, way_back.begin() + axis + 1);
  return permuted(through_temporary(permuted(table, order)), way_back);
}

}  // namespace

Map gathered(const Map& table, const Map& indices, std::size_t axis) {
  const Map readable = lies_in_memory(indices) ? indices : through_temporary(indices);
  std::optional<Map> result = gathered_in_place(table, readable, axis);
  if (!result) result = gathered_in_place(through_temporary(table), readable, axis);
  if (!result) {
    // The offsets are then at most some dozens of times the bytes of the result.
    result = gathered_in_place(with_dense_slices(table, axis), through_temporary(indices), axis);
  }
  if (!result) {
    fail(ErrorKind::kValue, "take", "indices has shape ", indices.shape,
         ", which is too large for x's shape ", table.shape);
  }
  return *std::move(result);
}

}  // namespace restride::map

#include "cpu/select/part.h"

#include <algorithm>

#include "cpu/select/conversions.h"

namespace restride::cpu {
namespace {

const Conversion* conversion_of(Schedule& schedule, const plan::Piece& piece) {
  if (piece.cell_ops.empty()) return nullptr;
  for (const Conversion& known : schedule.conversions) {
    if (known.cell_ops == piece.cell_ops && known.dtype == piece.source_dtype) return &known;
  }
  return &schedule.conversions.emplace_front(make_conversion(piece.cell_ops, piece.source_dtype));
}

}  // namespace

Part make_part(Schedule& schedule, const plan::Piece& piece, Base to, DType dtype,
               std::uint32_t number) {
  return {piece,
          to,
          {piece.source, piece.shift_list},
          dtype.size(),
          piece.source_dtype.size(),
          conversion_of(schedule, piece),
          number,
          1,
          piece.gather};
}

void merge_rows_into_cells(Part& part) {
  map::tidy(part);
  const Row row = row_of(part);
  part.loops.resize(row.outer_loops);
  part.dst_cell_bytes = part.src_cell_bytes *= row.cells;
}

Part& largest(Parts parts, std::size_t depth) {
  return *std::max_element(parts.begin(), parts.end(), [depth](const Part& a, const Part& b) {
    return own_cells(a, depth) < own_cells(b, depth);
  });
}

std::int64_t weight_of(Parts parts, std::size_t depth) {
  std::int64_t weight = 0;
  for (const Part& part : parts) {
    weight = size_sum(weight, size_product(own_cells(part, depth), part.cell_weight()));
  }
  return weight;
}

Interval dense_period(Parts parts, std::size_t depth) {
  Interval hull;
  std::int64_t bytes = 0;
  for (const Part& part : parts) {
    if (part.to != parts[0].to) return {};
    hull = hull.hull(own_footprint(part, depth));
    bytes += own_cells(part, depth) * part.dst_cell_bytes;
  }
  return bytes == hull.size() ? hull : Interval{};
}

}  // namespace restride::cpu

#include "grad/tangent.h"

#include <utility>

#include "core/fail.h"
#include "grad/sum.h"

namespace restride::grad {

std::optional<Map> Tangents::of_map(const Map& map, bool magnitude) {
  if (!is_differentiable(map.dtype)) return std::nullopt;
  Map tangent = {magnitude ? real_kind(map.dtype.kind()) : map.dtype, map.shape, {}, map.operands};
  const SourcePtr zero = zero_source(tangent.dtype);
  bool changes = false;
  for (const Piece& piece : map.pieces) {
    std::optional<Piece> changing = of_piece(piece, magnitude);
    changes |= changing.has_value();
    tangent.pieces.push_back(changing ? *std::move(changing) : filled(piece, zero));
  }
  return changes ? std::optional(std::move(tangent)) : std::nullopt;
}

std::optional<Piece> Tangents::of_piece(const Piece& piece, bool magnitude) {
  if (const auto* gathered = std::get_if<Gathered>(&piece.source->content);
      gathered != nullptr && of_piece({{}, gathered->table, piece.cell_ops}, false)) {
    fail(ErrorKind::kType, "take", "x needs a gradient, but restride has none for a gather");
  }
  std::optional<Link> link = find_link_(piece, magnitude);
  SourcePtr source = link ? of_variable(link->variable) : nullptr;
  if (!link || !source) return std::nullopt;
  if (link->signs) source = times_signs(source, *link);

  const DType dtype = source->dtype;
  if (!link->shifts.empty()) {
    for (Shift& shift : link->shifts) shift.stride *= dtype.size();
    source = make_source(dtype, Shifted{source, link->shifts});
  }
  Piece tangent = {link->walk, source, {}};
  tangent.src *= dtype.size();
  for (Loop& loop : tangent.loops) loop.src_step *= dtype.size();
  if (link->negated) tangent.cell_ops.push({CellOp::kNeg, dtype.kind()});
  for (std::size_t i = 1; i < link->types.size(); ++i) {
    tangent.cell_ops.push({CellOp::kCast, link->types[i]});
  }
  return tangent;
}

SourcePtr Tangents::of_variable(const Variable& variable) {
  if (const auto known = of_variables_.find(variable); known != of_variables_.end()) {
    return known->second;
  }
  // The oldest temporaries of a long line go first, so that the recursion stays shallow.
  constexpr int kMaxRecursion = 16;
  if (variable.source->depth > kMaxRecursion && !std::exchange(is_in_long_line_, true)) {
    for (const SourcePtr& source : derived_sources({variable.source})) {
      if (std::holds_alternative<Temporary>(source->content)) of_variable({source});
    }
    is_in_long_line_ = false;
    if (!variable.magnitude) return of_variables_[variable];
  }
  SourcePtr tangent;
  if (const auto* temporary = std::get_if<Temporary>(&variable.source->content)) {
    std::optional<Map> map = of_map(temporary->map, variable.magnitude);
    if (map) tangent = temporary_source({*std::move(map)});
  } else {
    tangent = of_input_(variable);
  }
  return of_variables_[variable] = tangent;
}

SourcePtr Tangents::times_signs(const SourcePtr& tangent, const Link& link) {
  SourcePtr& product = products_[{tangent, link.signs}];
  if (!product) {
    const std::int64_t cells = link.variable.cells();
    const Addend all = {{flat_walk(cells, tangent->dtype.size()), tangent, {}}, {}, {}, link.signs};
    product = sum_of({all}, tangent->dtype, cells, Rounding::kToDType);
  }
  return product;
}

}  // namespace restride::grad

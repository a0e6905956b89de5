#include "graph/rewrites.h"

#include <algorithm>
#include <unordered_map>

#include "core/layout.h"
#include "core/overloaded.h"
#include "map/strides.h"

namespace restride::graph {
namespace {

using map::Map;

/// Past this many cells in a window, one more pass costs less than a copy of the pieces for each.
constexpr std::int64_t kMaxUnfoldedSlices = 16;

Map unfolded(const Map& operand, const Unfold& unfold) {
  Map result = moved_outline(operand, unfold);
  if (operand.pieces.empty() || cell_count(result.shape) == 0) return result;
  if (std::optional<Dims> strides = map::view_strides(operand)) {
    strides->push_back((*strides)[unfold.axis]);
    (*strides)[unfold.axis] *= result.shape[unfold.axis] > 1 ? unfold.step : 0;
    const map::Piece& whole = operand.pieces[0];
    result.pieces = map::view_map(whole.source, {result.dtype, result.shape, *strides}).pieces;
    result.pieces[0].src = whole.src;
    result.pieces[0].cell_ops = whole.cell_ops;
    return result;
  }
  if (unfold.size > kMaxUnfoldedSlices) return unfolded(map::through_temporary(operand), unfold);

  // Cell k of every window is a slice of the operand that starts at k.
  const std::int64_t reach = (result.shape[unfold.axis] - 1) * unfold.step + 1;
  std::vector<Map> slices;
  std::vector<const Map*> addresses;
  slices.reserve(unfold.size);
  for (std::int64_t k = 0; k < unfold.size; ++k) {
    Map slice = map::rearranged(operand, unfold.axis, reach, {{.from = {k, k + reach}}});
    if (reach > 1 && unfold.step > 1) slice = map::thinned(slice, unfold.axis, unfold.step);
    addresses.push_back(&slices.emplace_back(std::move(slice)));
  }
  return joined(addresses, operand.shape.size(), std::move(result));
}

map::SourcePtr folded(const map::Source& constant, CellOp cell_op) {
  Constant cell = std::get<Constant>(constant.content);
  cell.resize(kMaxNumberBytes);
  // Both halves of a packed constant's byte hold the value.
  const bool packed = constant.dtype == DType::kFloat4Packed;
  apply_cell_op(cell_op, packed ? DType::kFloat4Pair : constant.dtype.kind(), constant.dtype.size(),
                cell.data());
  const DType dtype = cell_op.result;
  cell.resize(dtype.size());
  return map::make_source(dtype, std::move(cell));
}

/// Whether the starts can be read where they are, without a pass to compute them.
bool lies_in_memory(const Map& starts) {
  if (!map::view_strides(starts) || !starts.pieces[0].cell_ops.empty()) return false;
  const auto& content = starts.pieces[0].source->content;
  return std::holds_alternative<map::Input>(content) ||
         std::holds_alternative<map::Temporary>(content);
}

}  // namespace

Map moved_outline(const Map& operand, const Move& move) {
  return {operand.dtype, moved_shape(operand.shape, move), {}, operand.operands};
}

Map moved(Map operand, const Move& move) {
  return std::visit(
      Overloaded{
          [&](const Rearrange& rearrange) {
            const std::size_t budget = std::max(map::piece_budget(operand), rearrange.least_budget);
            return rearranged(operand, map::AxisPlacer(operand, rearrange.axis, budget), rearrange);
          },
          [&](const Thin& thin) { return map::thinned(operand, thin.axis, thin.step); },
          [&](const Permute& permute) { return map::permuted(operand, permute.order); },
          [&](const Reshape& reshape) {
            operand.shape = reshape.shape;
            return std::move(operand);
          },
          [&](const Unfold& unfold) { return unfolded(operand, unfold); },
      },
      move);
}

map::Formula moved(map::Formula formula, const Move& move) {
  formula.shape = moved_shape(formula.shape, move);
  for (std::shared_ptr<const Map>& operand : formula.operands) {
    operand = std::make_shared<const Map>(moved(*operand, move));
  }
  return formula;
}

Map rearranged(const Map& operand, const map::AxisPlacer& placer, const Rearrange& rearrange) {
  Map result = map::resized(operand, rearrange.axis, rearrange.extent);
  for (const map::Segment& segment : rearrange.segments) placer.place(segment, result);
  for (const auto& [cells, constant] : rearrange.borders) {
    map::fill(constant, rearrange.axis, cells, result);
  }
  return result;
}

Map joined(Span<const Map*> operands, std::size_t axis, Map result) {
  std::size_t pieces = 0;
  result.operands = operands.size();
  for (const Map* operand : operands) {
    pieces += operand->pieces.size();
    result.operands = std::max(result.operands, operand->operands);
  }
  // Past the budget, the operands that take more than their share go through the workspace.
  const std::size_t budget = map::piece_budget(result);
  const std::size_t share = pieces > budget ? budget / operands.size() : budget;
  std::unordered_map<const Map*, Map> temporaries;
  result.pieces.reserve(std::min(pieces, budget));

  std::int64_t position = 0;
  for (const Map* operand : operands) {
    if (operand->pieces.size() > share) {
      const auto [temporary, is_new] = temporaries.try_emplace(operand);
      if (is_new) temporary->second = map::through_temporary(*operand);
      operand = &temporary->second;
    }
    Map raised;
    if (operand->shape.size() < result.shape.size()) {
      raised = *operand;
      raised.shape.insert(raised.shape.begin() + axis, 1);
      operand = &raised;
    }
    const std::int64_t extent = operand->shape[axis];
    map::AxisPlacer(*operand, axis).place({.from = {0, extent}, .to = position}, result);
    position += extent;
  }
  return result;
}

Map with_cell_op(Map operand, CellOp cell_op) {
  const auto is_full = [](const map::Piece& piece) {
    return piece.cell_ops.size() == CellOps::kCapacity;
  };
  if (std::any_of(operand.pieces.begin(), operand.pieces.end(), is_full)) {
    operand = map::through_temporary(operand);
  }
  std::unordered_map<map::SourcePtr, map::SourcePtr> constants;
  for (map::Piece& piece : operand.pieces) {
    if (std::holds_alternative<Constant>(piece.source->content)) {
      map::SourcePtr& constant = constants[piece.source];
      if (!constant) constant = folded(*piece.source, cell_op);
      piece.source = constant;
    } else {
      piece.cell_ops.push(cell_op);
    }
  }
  operand.dtype = cell_op.result;
  return operand;
}

Map dynamically_sliced(Map operand, const Map& starts, const Dims& shape) {
  // A run-time start is only an added offset if the operand is one strided view.
  const Dims extents = operand.shape;
  const bool is_view = map::view_strides(operand) &&
                       !std::holds_alternative<map::Formula>(operand.pieces[0].source->content);
  Map result = is_view ? std::move(operand) : map::through_temporary(operand);
  const Dims strides = map::view_strides(result).value_or(Dims{});
  const map::Piece reader =
      (lies_in_memory(starts) ? starts : map::through_temporary(starts)).pieces[0];
  const std::int64_t starts_step = reader.loops.empty() ? 0 : reader.loops[0].src_step;

  const map::SourcePtr source = result.pieces[0].source;
  const auto* inner = std::get_if<map::Shifted>(&source->content);
  map::Shifted shifted = inner != nullptr ? *inner : map::Shifted{source, {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = extents[axis];
    if (shape[axis] == extent) continue;
    result = map::rearranged(result, axis, shape[axis], {{.from = {0, shape[axis]}}});
    if (strides[axis] == 0) continue;
    const std::int64_t offset = reader.src + static_cast<std::int64_t>(axis) * starts_step;
    shifted.shifts.push_back({reader.source, offset, extent, extent - shape[axis], strides[axis]});
  }
  if (!shifted.shifts.empty()) {
    const map::SourcePtr moving = map::make_source(source->dtype, std::move(shifted));
    for (map::Piece& piece : result.pieces) piece.source = moving;
  }
  return result;
}

}  // namespace restride::graph

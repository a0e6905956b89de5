#include "grad/link.h"

#include <algorithm>

#include "core/layout.h"

namespace restride::grad {
namespace {

/// Follows a cell through its cell_ops. Returns false if it loses its gradient on the way. If it
/// takes a real abs, `sign_types` become the types that it has had by the last one.
bool follow(Span<CellOp> cell_ops, Link& link, std::vector<DType::Kind>& sign_types) {
  std::vector<DType::Kind>& types = link.types;
  for (const CellOp cell_op : cell_ops) {
    if (!is_differentiable(cell_op.result)) return false;
    if (cell_op.action == CellOp::kCast) types.push_back(cell_op.result);
    if (cell_op.action == CellOp::kNeg) link.negated = !link.negated;
    if (cell_op.action != CellOp::kAbs) continue;

    link.negated = false;
    link.variable.magnitude |= std::all_of(types.begin(), types.end(), is_complex);
    std::transform(types.begin(), types.end(), types.begin(), real_kind);
    types.front() = link.variable.dtype().kind();
    if (!link.variable.magnitude) sign_types = types;
  }
  types.erase(std::unique(types.begin(), types.end()), types.end());
  return true;
}

}  // namespace

bool is_differentiable(DType dtype) {
  return is_castable(dtype.kind()) && sign_bits(dtype.kind()) != 0;
}

std::int64_t Variable::cells() const {
  const auto* temporary = std::get_if<Temporary>(&source->content);
  return restride::cell_count(temporary != nullptr ? temporary->map.shape
                                                   : std::get<Input>(source->content).layout.shape);
}

std::optional<Link> LinkFinder::operator()(const Piece& piece, bool magnitude) {
  const auto* shifted = std::get_if<Shifted>(&piece.source->content);
  const SourcePtr& source = shifted != nullptr ? shifted->base : piece.source;
  // The front end never does arithmetic on what needs a gradient.
  if (std::holds_alternative<Constant>(source->content) ||
      std::holds_alternative<Formula>(source->content) || !is_differentiable(source->dtype)) {
    return std::nullopt;
  }
  Link link;
  link.variable.source = source;
  link.walk = piece;
  link.types = {source->dtype.kind()};
  std::vector<CellOp> cell_ops(piece.cell_ops.begin(), piece.cell_ops.end());
  if (magnitude) cell_ops.push_back({CellOp::kAbs, DType::kFloat64});
  std::vector<DType::Kind> sign_types;
  if (!follow(cell_ops, link, sign_types)) return std::nullopt;
  if (!sign_types.empty()) link.signs = signs_of(link.variable, sign_types);

  const std::int64_t size = source->dtype.size();
  link.walk.src /= size;
  for (Loop& loop : link.walk.loops) loop.src_step /= size;
  if (shifted != nullptr) link.shifts = shifted->shifts;
  for (Shift& shift : link.shifts) shift.stride /= size;
  return link;
}

SourcePtr LinkFinder::signs_of(const Variable& variable, const std::vector<DType::Kind>& types) {
  // A cast that rounds can turn a small value into zero, so it has to be made again.
  const DType dtype = variable.dtype();
  const auto is_exact = [&](DType type) {
    return type == dtype || type.size() > std::max<std::int64_t>(dtype.size(), 2);
  };
  if (!is_complex(dtype.kind()) && std::all_of(types.begin(), types.end(), is_exact)) {
    return variable.source;
  }
  SourcePtr& signs = signs_[{variable.source, types}];
  if (!signs) {
    Piece piece = {flat_walk(variable.cells(), dtype.size()), variable.source, {}};
    for (std::size_t i = 1; i < types.size(); ++i) {
      if (types[i] != types[i - 1]) piece.cell_ops.push({CellOp::kCast, types[i]});
    }
    signs = temporary_source({{types.back(), {variable.cells()}, {std::move(piece)}}});
  }
  return signs;
}

Walk flat_walk(std::int64_t cells, std::int64_t cell_size) {
  Walk walk = {0, 0, {{cells, 1, cell_size}}};
  tidy(walk);
  return walk;
}

}  // namespace restride::grad

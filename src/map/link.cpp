#include "map/link.h"

#include <algorithm>

#include "core/layout.h"

namespace restride::map {
namespace {

/// Follows a cell through its steps. Returns false if it loses its gradient on the way. If it takes
/// a real abs, `sign_types` become the types that it has had by the last one.
bool follow(Span<Step> steps, Link& link, std::vector<DType::Kind>& sign_types) {
  std::vector<DType::Kind>& types = link.types;
  for (const Step step : steps) {
    if (!is_differentiable(step.result)) return false;
    if (step.op == Step::kCast) types.push_back(step.result);
    if (step.op == Step::kNeg) link.negated = !link.negated;
    if (step.op != Step::kAbs) continue;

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
  const auto* stage = std::get_if<Stage>(&source->content);
  return restride::cell_count(stage != nullptr ? stage->map.shape
                                               : std::get<Input>(source->content).layout.shape);
}

std::optional<Link> LinkFinder::operator()(const Piece& piece, bool magnitude) {
  const auto* window = std::get_if<Window>(&piece.source->content);
  const SourcePtr& source = window != nullptr ? window->base : piece.source;
  if (std::holds_alternative<Constant>(source->content) || !is_differentiable(source->dtype)) {
    return std::nullopt;
  }
  Link link;
  link.variable.source = source;
  link.walk = piece;
  link.types = {source->dtype.kind()};
  std::vector<Step> steps(piece.steps.begin(), piece.steps.end());
  if (magnitude) steps.push_back({Step::kAbs, DType::kFloat64});
  std::vector<DType::Kind> sign_types;
  if (!follow(steps, link, sign_types)) return std::nullopt;
  if (!sign_types.empty()) link.signs = signs_of(link.variable, sign_types);

  const std::int64_t size = source->dtype.size();
  link.walk.src /= size;
  for (Loop& loop : link.walk.loops) loop.src_step /= size;
  if (window != nullptr) link.shifts = window->shifts;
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
      if (types[i] != types[i - 1]) piece.steps.push({Step::kCast, types[i]});
    }
    signs = stage_source({{types.back(), {variable.cells()}, {std::move(piece)}}});
  }
  return signs;
}

Walk flat_walk(std::int64_t cells, std::int64_t cell_size) {
  Walk walk = {0, 0, {{cells, 1, cell_size}}};
  tidy(walk);
  return walk;
}

}  // namespace restride::map

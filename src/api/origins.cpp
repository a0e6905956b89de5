#include <algorithm>

#include "api/front_end.h"
#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"

namespace restride::front_end {
namespace {

using detail::PlanState;

/// The offset, in the target, of the cell of an output that has this flat index.
std::int64_t target_offset(const Layout& layout, const plan::Target& target, std::int64_t cell) {
  std::int64_t offset = layout.odd_start;
  for (std::size_t axis = layout.shape.size(); axis-- > 0; cell /= layout.shape[axis]) {
    offset += cell % layout.shape[axis] * layout.strides[axis];
  }
  return target.dtype == layout.dtype ? offset : floor_div(offset, 2);
}

}  // namespace

std::vector<Origin> origins(const Plan& plan, std::size_t output, Span<std::int64_t> cells) {
  const Layout& layout = plan.output_layout(output);
  const std::vector<plan::Target>& targets = PlanState::of(plan).program.passes.back().targets;
  std::size_t first_piece = 0;
  for (std::size_t i = 0; i < output; ++i) first_piece += targets[i].pieces.size();
  const std::vector<plan::Piece>& pieces = targets[output].pieces;

  std::vector<Origin> result;
  for (const std::int64_t cell : cells) {
    const bool exists = cell >= 0 && cell < cell_count(layout.shape);
    const std::int64_t offset = exists ? target_offset(layout, targets[output], cell) : 0;
    // The piece that starts last before the cell is the likeliest to hold it.
    const auto after =
        std::partition_point(pieces.begin(), pieces.end(),
                             [&](const plan::Piece& piece) { return piece.dst <= offset; });
    const auto piece = std::find_if(
        std::reverse_iterator(after), pieces.rend(), [&](const plan::Piece& candidate) {
          return map::rank(candidate, offset + 1) > map::rank(candidate, offset);
        });
    if (exists && piece == pieces.rend() && PlanState::of(plan).program.has_formulas) {
      result.push_back({Origin::kFormula, 0, 0, true});
      continue;
    }
    if (!exists || piece == pieces.rend()) {
      fail(ErrorKind::kValue, "origins", "no piece writes cell ", cell, " of ", layout);
    }
    const plan::Buffer::Space space = piece->source.space;
    result.push_back({space == plan::Buffer::kInput       ? Origin::kInput
                      : space == plan::Buffer::kConstants ? Origin::kConstant
                                                          : Origin::kWorkspace,
                      piece->source.index, first_piece + (&*piece - pieces.data()),
                      !piece->cell_ops.empty()});
  }
  return result;
}

}  // namespace restride::front_end

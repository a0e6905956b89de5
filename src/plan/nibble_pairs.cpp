#include "plan/nibble_pairs.h"

#include <algorithm>

namespace restride::plan {
namespace {

bool is_even(std::int64_t number) { return number % 2 == 0; }

/// Whether a piece of packed fp4 moves whole bytes, whatever its run-time starts are.
bool moves_pairs(const Piece& piece, const Program& program) {
  if (piece.loops.empty() || !is_even(piece.dst) || !is_even(piece.src)) return false;
  const map::Loop& inner = piece.loops.back();
  const bool contiguous = inner.src_step == 1 || piece.source.space == Buffer::kConstants;
  const auto even_loop = [](const map::Loop& loop) {
    return is_even(loop.dst_step) && is_even(loop.src_step);
  };
  const auto even_shift = [](const Shift& shift) { return is_even(shift.stride); };
  return contiguous && inner.dst_step == 1 && is_even(inner.count) &&
         std::all_of(piece.loops.begin(), &inner, even_loop) &&
         (piece.shift_list == Piece::kNoShifts ||
          std::all_of(program.shift_lists[piece.shift_list].begin(),
                      program.shift_lists[piece.shift_list].end(), even_shift));
}

}  // namespace

void pair_up(Target& target, Program& program) {
  const auto whole = [&](const Piece& piece) { return moves_pairs(piece, program); };
  if (!std::all_of(target.pieces.begin(), target.pieces.end(), whole)) return;
  target.dtype = DType::kFloat4Pair;
  target.cells /= 2;
  target.footprint = {target.footprint.lo / 2, target.footprint.hi / 2};
  for (Piece& piece : target.pieces) {
    piece.source_dtype = DType::kFloat4Pair;
    piece.dst /= 2;
    piece.src /= 2;
    for (map::Loop& loop : piece.loops) {
      loop = &loop == &piece.loops.back()
                 ? map::Loop{loop.count / 2, 1, loop.src_step}
                 : map::Loop{loop.count, loop.dst_step / 2, loop.src_step / 2};
    }
    map::tidy(piece);
    CellOps cell_ops;
    for (const CellOp cell_op : piece.cell_ops) cell_ops.push({cell_op.action, DType::kFloat4Pair});
    piece.cell_ops = cell_ops;
    if (piece.shift_list == Piece::kNoShifts) continue;
    std::vector<Shift> shifts = program.shift_lists[piece.shift_list];
    for (Shift& shift : shifts) shift.stride /= 2;
    piece.shift_list = static_cast<std::int32_t>(program.shift_lists.size());
    program.shift_lists.push_back(std::move(shifts));
  }
}

}  // namespace restride::plan

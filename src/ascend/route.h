#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ascend/chip.h"
#include "ascend/format.h"
#include "ascend/vector_program.h"
#include "plan/program.h"

namespace restride::ascend {

/// A piece in the kernel's terms. A cell here is the least that the kernel can move on its own,
/// which for a plain copy is a byte.
struct Route {
  bool loads() const { return source_slot != kNoSlot; }

  /// Its last loop is the row, even if that counts 1: cells that one burst can move.
  map::Walk walk;
  std::uint32_t source_slot = kNoSlot;
  std::uint32_t target_slot = kNoSlot;
  std::int64_t src_cell_bytes = 1;
  std::int64_t dst_cell_bytes = 1;
  /// The most cells of a row that the source has in one place.
  std::int64_t max_row_cells = kMaxBytes;
  VectorProgram program;
  std::vector<StartTerm> starts;
  bool starts_count_nibbles = false;
  bool is_idle_in_place = false;
};

/// Part of a route: its walk, with some loops narrowed and none dropped.
struct Part {
  const Route* route;
  map::Walk walk;
};

/// The table of addresses holds the workspace, the outputs, and then the inputs.
inline constexpr std::uint32_t kWorkspaceSlot = 0;
inline constexpr std::uint32_t kFirstOutputSlot = 1;

/// One for each piece of the pass that has bytes to move. Constants that must be loaded are
/// appended to `tiling`. What the chip cannot do is refused, as an error of `op`.
std::vector<Route> make_routes(std::string_view op, const Chip& chip, const plan::Program& program,
                               const plan::Pass& pass, std::vector<unsigned char>& tiling);

}  // namespace restride::ascend

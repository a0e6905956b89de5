#include "cpu/blocking/groups.h"

#include <algorithm>
#include <vector>

#include "cpu/blocking/group_loops.h"
#include "cpu/blocking/traffic.h"
#include "cpu/select/moves.h"
#include "cpu/select/transposes.h"

namespace restride::cpu {
namespace {

/// The size of the block if it is to be staged, and otherwise 0.
std::int64_t staged_bytes(const Schedule& schedule, Parts block) {
  if (!schedule.streams() || streams_own_squares(schedule, block)) return 0;
  const std::int64_t bytes = dense_period(block, 0).size();
  return bytes > 2 * kBlockBytes || are_long_rows(block) ? 0 : bytes;
}

/// `is_prefetched` tells whether the group prefetches the block's source. If not, a kernel may.
Block add_block(Schedule& schedule, const plan::Program& program, const GroupLoops& loops,
                Parts block, bool is_prefetched, std::int64_t repetitions) {
  const std::int64_t staged = staged_bytes(schedule, block);
  schedule.staging_bytes = std::max(schedule.staging_bytes, staged);
  if (staged > 0) {
    for (const Part& part : block) schedule.families[part.piece] |= kStreamed;
  }
  BlockOptions options = {
      .constants = program.constants,
      .streams = schedule.streams(),
      .streams_squares = schedule.stores == Stores::kStreamedSquares && staged == 0,
      .is_staged = staged > 0,
      .prefetches_dst = schedule.stores == Stores::kPrefetched,
      .repetitions = repetitions};
  if (schedule.streams() && !is_prefetched && block.size() == 1 && loops.blocks() > 1 &&
      block[0].gather == nullptr) {
    options.next_src = loops.innermost_step(block[0].from);
  }
  return {add_moves(schedule, block, options), staged};
}

}  // namespace

bool streams_own_squares(const Schedule& schedule, Parts parts) {
  if (schedule.stores != Stores::kStreamedSquares || parts.size() > 1 ||
      parts[0].gather != nullptr) {
    return false;
  }
  Part part = parts[0];
  if (!part.needs_cell_kernels()) merge_rows_into_cells(part);
  return propose_streamed_transpose(part).has_value();
}

bool are_long_rows(Parts parts) {
  return std::all_of(parts.begin(), parts.end(), [](const Part& part) {
    return row_of(part).cells * part.dst_cell_bytes >= kMinUnstagedRowBytes &&
           !part.needs_cell_kernels();
  });
}

void add_group(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth,
               std::int64_t per_block) {
  GroupLoops loops(schedule, parts[0].loops, depth, per_block);
  for (Part& part : parts) {
    part.to.steps = loops.add_steps(part.loops, &map::Loop::dst_step);
    part.from.steps = loops.add_steps(part.loops, &map::Loop::src_step);
  }
  Group group = {.counts = loops.counts(),
                 .start = {parts[0].to, parts[0].dst},
                 .blocks = loops.blocks(),
                 .first_cost = schedule.cost()};

  const bool last_is_shorter = loops.per_last_block() < per_block;
  if (last_is_shorter) {
    std::vector<Part> last(parts.begin(), parts.end());
    loops.keep_first_block(last, loops.per_last_block());
    group.last =
        add_block(schedule, program, loops, last, false, group.blocks / loops.innermost_count());
  }
  loops.keep_first_block(parts, per_block);
  group.block_cost = cost_of(parts);
  if (const std::int64_t staged = staged_bytes(schedule, parts); staged > 0 && group.blocks > 1) {
    group.prefetches = add_prefetches(schedule, loops, parts);
    group.prefetched_blocks_ahead = ceil_div(kStagedPrefetchBytes, staged);
  }
  group.full = add_block(schedule, program, loops, parts, group.prefetches.count > 0, group.blocks);
  if (!last_is_shorter) group.last = group.full;
  schedule.groups.push_back(group);
}

}  // namespace restride::cpu

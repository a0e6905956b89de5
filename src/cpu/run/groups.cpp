#include "cpu/run/groups.h"

#include <algorithm>
#include <optional>
#include <span>

#include "cpu/run/moves.h"
#include "cpu/run/nibbles.h"
#include "cpu/run/streamer.h"
#include "runtime/scratch.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

/// Whether every move of the group would copy cells onto themselves, in a run in place.
bool is_idle(const Schedule& schedule, const Addresses& addresses, const Group& group) {
  const auto stays = [&](const Move& move) {
    const Base& to = move.dst.base;
    const Base& from = move.src.base;
    return move.may_be_in_place && !to.is_scratch && !from.is_scratch && to.steps == from.steps &&
           addresses.target(to.buffer) + move.dst.offset ==
               addresses.source(from.buffer) + addresses.shift(from.shift_list) + move.src.offset;
  };
  const auto all_stay = [&](const Block& block) {
    const std::span<const Move> moves = entries_of(schedule.moves, block.moves);
    return std::all_of(moves.begin(), moves.end(), stays);
  };
  return all_stay(group.full) && all_stay(group.last);
}

std::int64_t cost_in_place(const Schedule& schedule, const Addresses& addresses) {
  std::int64_t cost = 0;
  for (const Group& group : schedule.groups) {
    if (!is_idle(schedule, addresses, group)) cost += group.blocks * group.block_cost;
  }
  return cost;
}

void run_blocks(const Schedule& schedule, const Group& group, Interval blocks,
                const MoveRunner& runner, Streamer& streamer) {
  Position position;
  Position upcoming;
  position.move_to(schedule, group.counts, blocks.lo);
  const std::span<const Prefetch> prefetches = entries_of(schedule.prefetches, group.prefetches);
  if (!prefetches.empty()) {
    upcoming.move_to(schedule, group.counts, blocks.lo + group.prefetched_blocks_ahead);
  }
  for (std::int64_t left = blocks.size(); left > 0; --left) {
    const Block& block = position.ends_innermost_loop() ? group.last : group.full;
    if (block.staged_bytes > 0) {
      char* const staging = streamer.open(runner.target(group.start, position), block.staged_bytes);
      runner.run_staged(block.moves, position, group.start, staging);
      for (const Prefetch& prefetch : prefetches) {
        streamer.drain(prefetch.lines, runner.source(prefetch.src, upcoming));
      }
      streamer.close();
    } else {
      runner.run(block.moves, position);
    }
    position.advance();
    if (!prefetches.empty()) upcoming.advance();
  }
}

/// Runs the blocks that begin in a range of the schedule's cost, on this thread.
void run_task(const Schedule& schedule, const Addresses& addresses, Interval costs, bool in_place) {
  // Planning has checked that these and the moves' scratch memory fit in a runtime::Scratch.
  const std::int64_t staging_bytes =
      schedule.streams() ? round_up(schedule.staging_bytes, kCacheLineBytes) + Streamer::kExtraBytes
                         : 0;
  std::optional<runtime::Scratch> scratch;
  char* const memory =
      staging_bytes + schedule.scratch_bytes > 0 ? scratch.emplace().data() : nullptr;
  const MoveRunner runner(schedule, addresses, memory + staging_bytes, in_place);

  // A tiny plan has a single block, and the search below would take as long as its moves do.
  if (schedule.groups.size() == 1 && schedule.groups[0].blocks == 1 && !schedule.streams()) {
    Position only;
    if (costs.lo == 0) runner.run(schedule.groups[0].full.moves, only);
    return;
  }

  Streamer streamer(memory);
  const auto ends_before = [&](const Group& group) { return group.end_cost() <= costs.lo; };
  auto group = std::partition_point(schedule.groups.begin(), schedule.groups.end(), ends_before);
  for (; group != schedule.groups.end() && group->first_cost < costs.hi; ++group) {
    if (in_place && is_idle(schedule, addresses, *group)) continue;
    const Interval blocks =
        blocks_in(costs.shifted(-group->first_cost), group->block_cost, group->blocks);
    run_blocks(schedule, *group, blocks, runner, streamer);
  }
  if (!schedule.streams()) return;
  streamer.flush();
  kernels().end_streaming();
}

}  // namespace

void run_groups(const Schedule& schedule, const Addresses& addresses, bool in_place) {
  const int threads =
      runtime::threads_for(in_place ? cost_in_place(schedule, addresses) : schedule.cost());
  runtime::share_out(schedule.cost(), threads,
                     [&](Interval costs) { run_task(schedule, addresses, costs, in_place); });
  for (const NibblePieces& nibbles : schedule.nibbles) run_nibbles(nibbles, addresses);
}

}  // namespace restride::cpu

#include "cpu/run/task.h"

#include <algorithm>
#include <optional>
#include <span>

#include "cpu/run/streamer.h"
#include "runtime/scratch.h"

namespace restride::cpu {
namespace {

/// A group's loops have two steps or more each, and a tensor has at most 2^56 bytes.
constexpr int kMaxGroupLoops = 56;

template <class T>
std::span<const T> entries_of(const std::vector<T>& list, Entries entries) {
  return {list.data() + entries.first, entries.count};
}

void run_outer_loops(const Move& move, std::span<const Stride> loops, char* dst, const char* src) {
  if (loops.empty()) return move.kernel(dst, src, move.box, move.parameters);
  for (std::int64_t i = 0; i < loops[0].count; ++i) {
    run_outer_loops(move, loops.subspan(1), dst + i * loops[0].dst_step,
                    src + i * loops[0].src_step);
  }
}

void run_shuffle(const Shuffle& shuffle, std::size_t level, char* dst,
                 const ShuffleSource* sources) {
  const map::Loops& loops = shuffle.slots[0].loops;
  const map::Loop& loop = loops[level];
  if (level + 2 == loops.size()) {
    return shuffle.kernel(dst, loop.count, loop.dst_step, loops.back().count, sources,
                          shuffle.table);
  }
  ShuffleSource moved[ShuffleTable::kMaxSlots];
  for (std::int64_t i = 0; i < loop.count; ++i) {
    for (std::size_t slot = 0; slot < shuffle.slots.size(); ++slot) {
      moved[slot] = sources[slot];
      moved[slot].data += i * shuffle.slots[slot].loops[level].src_step;
    }
    run_shuffle(shuffle, level + 1, dst + i * loop.dst_step, moved);
  }
}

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

/// One block of a group: a step of each of its loops.
class Position {
 public:
  /// Past the last block comes the first.
  void move_to(const Schedule& schedule, const Group& group, std::int64_t block) {
    numbers_ = schedule.numbers.data();
    counts_ = numbers_ + group.counts.first;
    depth_ = static_cast<int>(group.counts.count);
    for (int i = depth_ - 1; i >= 0; --i) {
      indexes_[i] = block % counts_[i];
      block /= counts_[i];
    }
  }

  void advance() {
    for (int i = depth_ - 1; i >= 0 && ++indexes_[i] == counts_[i]; --i) indexes_[i] = 0;
  }

  bool ends_innermost_loop() const {
    return depth_ > 0 && indexes_[depth_ - 1] + 1 == counts_[depth_ - 1];
  }

  std::int64_t offset(const Place& place) const {
    std::int64_t bytes = place.offset;
    for (int i = 0; i < depth_; ++i) bytes += indexes_[i] * numbers_[place.base.steps + i];
    return bytes;
  }

 private:
  const std::int64_t* numbers_;
  const std::int64_t* counts_;
  int depth_;
  std::int64_t indexes_[kMaxGroupLoops];
};

class Task {
 public:
  Task(const Schedule& schedule, const Addresses& addresses, char* scratch, bool in_place)
      : schedule_(schedule), addresses_(addresses), scratch_(scratch), in_place_(in_place) {}

  void run(const Group& group, Interval blocks, Streamer& streamer) {
    position_.move_to(schedule_, group, blocks.lo);
    const bool prefetches = group.prefetches.count > 0;
    if (prefetches) upcoming_.move_to(schedule_, group, blocks.lo + group.prefetched_blocks_ahead);
    for (std::int64_t left = blocks.size(); left > 0; --left) {
      const Block& block = position_.ends_innermost_loop() ? group.last : group.full;
      if (block.staged_bytes > 0) {
        run_staged(group, block, streamer);
      } else {
        run_moves(block, [&](const Place& place) { return target(place); });
      }
      position_.advance();
      if (prefetches) upcoming_.advance();
    }
  }

  void run_only_block(const Group& group) {
    position_.move_to(schedule_, group, 0);
    run_moves(group.full, [&](const Place& place) {
      return addresses_.target(place.base.buffer) + place.offset;
    });
  }

 private:
  char* target(const Place& place) const {
    return addresses_.target(place.base.buffer) + position_.offset(place);
  }

  const char* source(const Place& place) const {
    return place.base.is_scratch ? scratch_ + place.offset : source(place, position_);
  }

  const char* source(const Place& place, const Position& position) const {
    return addresses_.source(place.base.buffer) +
           (addresses_.shift(place.base.shift_list) + position.offset(place));
  }

  void run_staged(const Group& group, const Block& block, Streamer& streamer) const {
    char* const staging = streamer.open(target(group.start), block.staged_bytes);
    run_moves(block,
              [&](const Place& place) { return staging + (place.offset - group.start.offset); });
    for (const Prefetch& prefetch : entries_of(schedule_.prefetches, group.prefetches)) {
      streamer.drain(prefetch.lines, source(prefetch.src, upcoming_));
    }
    streamer.close();
  }

  template <class Locate>
  void run_moves(const Block& block, Locate locate) const {
    for (const Move& move : entries_of(schedule_.moves, block.moves)) {
      char* const dst = move.dst.base.is_scratch ? scratch_ + move.dst.offset : locate(move.dst);
      if (move.shuffle != nullptr) {
        start_shuffle(*move.shuffle, dst);
        continue;
      }
      const char* const src = source(move.src);
      if (in_place_ && dst == src && move.may_be_in_place) continue;
      if (move.outer_loops.count == 0) {
        move.kernel(dst, src, move.box, move.parameters);
      } else {
        run_outer_loops(move, entries_of(schedule_.loops, move.outer_loops), dst, src);
      }
    }
  }

  void start_shuffle(const Shuffle& shuffle, char* dst) const {
    ShuffleSource sources[ShuffleTable::kMaxSlots];
    ShuffleSource* next = sources;
    for (const Shuffle::Slot& slot : shuffle.slots) {
      *next++ = {source(slot.src), slot.loops.end()[-2].src_step, slot.loops.back().src_step};
    }
    run_shuffle(shuffle, 0, dst, sources);
  }

  const Schedule& schedule_;
  const Addresses& addresses_;
  char* scratch_;
  bool in_place_;
  Position position_;
  Position upcoming_;
};

}  // namespace

void run_task(const Schedule& schedule, const Addresses& addresses, Interval costs, bool in_place) {
  // BlockBuilder and the weight of a block keep both parts within runtime::kScratchBytes.
  const std::int64_t staging_bytes =
      schedule.streams ? round_up(schedule.staging_bytes, kCacheLineBytes) + Streamer::kExtraBytes
                       : 0;
  std::optional<runtime::Scratch> scratch;
  char* const memory =
      staging_bytes + schedule.scratch_bytes > 0 ? scratch.emplace().data() : nullptr;
  Task task(schedule, addresses, memory + staging_bytes, in_place);

  // A tiny plan spends most of its time here.
  if (schedule.groups.size() == 1 && schedule.groups[0].blocks == 1 && !schedule.streams) {
    if (costs.lo == 0) task.run_only_block(schedule.groups[0]);
    return;
  }

  Streamer streamer(memory);
  const auto ends_before = [&](const Group& group) { return group.end_cost() <= costs.lo; };
  auto group = std::partition_point(schedule.groups.begin(), schedule.groups.end(), ends_before);
  for (; group != schedule.groups.end() && group->first_cost < costs.hi; ++group) {
    if (in_place && is_idle(schedule, addresses, *group)) continue;
    task.run(*group, blocks_in(costs.shifted(-group->first_cost), group->block_cost, group->blocks),
             streamer);
  }
  if (!schedule.streams) return;
  streamer.flush();
  kernels().end_streaming();
}

std::int64_t cost_in_place(const Schedule& schedule, const Addresses& addresses) {
  std::int64_t cost = 0;
  for (const Group& group : schedule.groups) {
    if (!is_idle(schedule, addresses, group)) cost += group.blocks * group.block_cost;
  }
  return cost;
}

}  // namespace restride::cpu

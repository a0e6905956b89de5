#include "cpu/run/moves.h"

#include <span>

#include "cpu/run/gathers.h"

namespace restride::cpu {
namespace {

void run_outer_loops(const Move& move, std::span<const BoxLoop> loops, char* dst, const char* src) {
  if (loops.empty()) return move.kernel(dst, src, move.box, move.parameters);
  for (std::int64_t i = 0; i < loops[0].count; ++i) {
    run_outer_loops(move, loops.subspan(1), dst + i * loops[0].dst_step,
                    src + i * loops[0].src_step);
  }
}

/// Runs the shuffle's loops from `level` on. Its kernel takes the last two. The sources move with
/// the loops, and end where they began.
void run_shuffle_loops(const Shuffle& shuffle, std::size_t level, char* dst,
                       ShuffleSource* sources) {
  const map::Loops& loops = shuffle.slots[0].loops;
  const map::Loop& loop = loops[level];
  if (level + 2 == loops.size()) {
    return shuffle.kernel(dst, loop.count, loop.dst_step, loops.back().count, sources,
                          shuffle.table.get());
  }
  for (std::int64_t i = 0; i < loop.count; ++i) {
    run_shuffle_loops(shuffle, level + 1, dst + i * loop.dst_step, sources);
    const std::int64_t steps = i + 1 < loop.count ? 1 : -i;
    for (std::size_t slot = 0; slot < shuffle.slots.size(); ++slot) {
      sources[slot].data += steps * shuffle.slots[slot].loops[level].src_step;
    }
  }
}

}  // namespace

void MoveRunner::run_shuffle(const Shuffle& shuffle, char* dst, const Position& position) const {
  ShuffleSource sources[kMaxShuffleSources];
  ShuffleSource* next = sources;
  for (const Shuffle::Slot& slot : shuffle.slots) {
    *next++ = {source(slot.src, position), slot.loops.end()[-2].src_step,
               slot.loops.back().src_step};
  }
  run_shuffle_loops(shuffle, 0, dst, sources);
}

[[gnu::always_inline]] inline void MoveRunner::run_move(const Move& move, char* dst,
                                                        const Position& position) const {
  if (move.shuffle != nullptr) return run_shuffle(*move.shuffle, dst, position);
  if (move.gather != nullptr) {
    return run_gather(move, entries_of(schedule_.loops, move.outer_loops), addresses_, dst,
                      position.offset(move.src));
  }
  const char* const src = source(move.src, position);
  if (in_place_ && dst == src && move.may_be_in_place) return;
  if (move.outer_loops.count == 0) return move.kernel(dst, src, move.box, move.parameters);
  run_outer_loops(move, entries_of(schedule_.loops, move.outer_loops), dst, src);
}

void MoveRunner::run(Entries moves, const Position& position) const {
  for (const Move& move : entries_of(schedule_.moves, moves)) {
    run_move(move, target(move.dst, position), position);
  }
}

void MoveRunner::run_staged(Entries moves, const Position& position, const Place& start,
                            char* staging) const {
  for (const Move& move : entries_of(schedule_.moves, moves)) {
    run_move(move,
             move.dst.base.is_scratch ? scratch_ + move.dst.offset
                                      : staging + (move.dst.offset - start.offset),
             position);
  }
}

}  // namespace restride::cpu

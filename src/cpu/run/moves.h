#pragma once

#include <cstdint>

#include "cpu/run/addresses.h"
#include "cpu/run/position.h"
#include "cpu/schedule.h"

namespace restride::cpu {

/// Runs moves of a schedule on this thread.
class MoveRunner {
 public:
  /// `scratch` starts at a cache line, and has Schedule::scratch_bytes. With `in_place`, a move
  /// that would copy cells onto themselves is skipped.
  MoveRunner(const Schedule& schedule, const Addresses& addresses, char* scratch,
             bool in_place = false)
      : schedule_(schedule), addresses_(addresses), scratch_(scratch), in_place_(in_place) {}

  /// Runs some entries of Schedule::moves, in order, for the block at `position`.
  void run(Entries moves, const Position& position) const;

  /// The same, but the bytes that belong at `start` and after it go to `staging` instead.
  void run_staged(Entries moves, const Position& position, const Place& start, char* staging) const;

  char* target(const Place& place, const Position& position) const {
    return place.base.is_scratch ? scratch_ + place.offset
                                 : addresses_.target(place.base.buffer) + position.offset(place);
  }

  const char* source(const Place& place, const Position& position) const {
    if (place.base.is_scratch) return scratch_ + place.offset;
    return addresses_.source(place.base.buffer) +
           (addresses_.shift(place.base.shift_list) + position.offset(place));
  }

 private:
  void run_move(const Move& move, char* dst, const Position& position) const;
  void run_shuffle(const Shuffle& shuffle, char* dst, const Position& position) const;

  const Schedule& schedule_;
  const Addresses& addresses_;
  char* scratch_;
  bool in_place_;
};

}  // namespace restride::cpu

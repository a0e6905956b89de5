#pragma once

#include <cstdint>
#include <forward_list>
#include <vector>

#include "cpu/conversion.h"
#include "cpu/kernels/kernels.h"
#include "plan/program.h"

// One pass of a program, cut up for the CPU. All is decided: a run only adds addresses and calls
// kernels.
//
//   move    one call of a kernel, with fixed counts
//   block   the moves that write a few KiB together, while those are in the L1 cache
//   group   a block, repeated by loops that all its moves share
//   task    a range of the schedule's blocks, which one thread runs

namespace restride::cpu {

/// About an L1 cache. Measured: half as much loses 5 to 10% to the calls, and more gains nothing.
inline constexpr std::int64_t kBlockBytes = 32 << 10;

/// The entries [first, first + count) of one of the schedule's lists.
struct Entries {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

template <class List>
std::uint32_t next_index(const List& list) {
  return static_cast<std::uint32_t>(list.size());
}

/// An address that follows a group's loops.
struct Base {
  friend bool operator==(const Base&, const Base&) = default;

  plan::Buffer buffer = {};
  std::int32_t shift_list = plan::Piece::kNoShifts;
  /// Where in Schedule::numbers its step for each loop of the group is.
  std::uint32_t steps = 0;
  /// If so, it is the start of the thread's scratch memory, and the rest is unused.
  bool is_scratch = false;
};

inline constexpr Base kScratch = {.is_scratch = true};

struct Place {
  Base base;
  std::int64_t offset = 0;
};

struct Shuffle {
  struct Slot {
    Place src;
    /// Each slot has the same counts and destination steps. The last two are planes and rows.
    map::Loops loops;
  };

  ShuffleKernel kernel;
  ShuffleTable table;
  std::vector<Slot> slots;
  std::vector<ShuffleTable::Window> windows;
  std::vector<ShuffleTable::VectorMasks> masks;
};

struct Move {
  Place dst;
  /// If not null, it stands for all that follows.
  const Shuffle* shuffle = nullptr;
  Place src = {};
  Kernel kernel = nullptr;
  const void* parameters = nullptr;
  Box box = {};
  /// Of Schedule::loops: those that the box has no room for.
  Entries outer_loops = {};
  /// Whether there is nothing to do when `dst` and `src` are one address.
  bool may_be_in_place = false;
};

/// Source bytes that a block reads, worth fetching while the one before it is streamed.
struct Prefetch {
  Place src;
  std::int64_t lines;
};

struct Block {
  Entries moves;
  /// If not 0, the block writes just this many bytes from Group::start on. It is then built in
  /// scratch memory and streamed from there.
  std::int64_t staged_bytes = 0;
};

struct Group {
  /// Of Schedule::numbers: the count of each loop.
  Entries counts = {};
  /// The last iteration of the innermost loop runs `last`, which may be shorter.
  Block full = {};
  Block last = {};
  Place start = {};
  Entries prefetches = {};
  std::int64_t prefetched_blocks_ahead = 0;
  std::int64_t blocks = 1;
  /// Tasks are ranges of cost, which is about the bytes that a copy would move in that time.
  std::int64_t first_cost = 0;
  std::int64_t block_cost = 0;

  std::int64_t end_cost() const { return first_cost + blocks * block_cost; }
};

/// Of `blocks` that cost the same and follow each other from cost 0, those that begin in `costs`.
inline Interval blocks_in(Interval costs, std::int64_t block_cost, std::int64_t blocks) {
  const auto blocks_before = [&](std::int64_t cost) {
    return cost <= 0 ? 0 : cost >= blocks * block_cost ? blocks : ceil_div(cost, block_cost);
  };
  return {blocks_before(costs.lo), blocks_before(costs.hi)};
}

/// For telling people how a piece is moved.
enum Family : std::uint8_t {
  kTranspose = 1,
  kShuffle = 2,
  kRows = 4,
  kFill = 8,
  kConvert = 16,
  kStreamed = 32,
};

struct Schedule {
  std::int64_t cost() const { return groups.empty() ? 0 : groups.back().end_cost(); }

  std::vector<Group> groups;
  std::vector<Move> moves;
  std::vector<std::int64_t> numbers;
  std::vector<Stride> loops;
  std::vector<Prefetch> prefetches;
  // Moves point into these three.
  std::forward_list<UnzipTable> unzips;
  std::forward_list<Shuffle> shuffles;
  std::forward_list<Conversion> conversions;

  /// Whether the outputs bypass the caches where they can.
  bool streams = false;
  /// What each thread needs of its runtime::Scratch.
  std::int64_t scratch_bytes = 0;
  std::int64_t staging_bytes = 0;
  /// For each piece, the Family bits of its kernels.
  detail::SmallVector<std::uint8_t, 32> families;
};

}  // namespace restride::cpu

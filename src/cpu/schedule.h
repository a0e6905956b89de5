#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <vector>

#include "cpu/conversion.h"
#include "cpu/kernels/kernels.h"
#include "plan/program.h"

// One pass of a program, cut up for the CPU. Planning has made every decision, so a run only adds
// addresses and calls kernels.
//
//   move    one call of a kernel, with fixed counts
//   block   the moves that together write up to about 32 KiB, while those are in the L1 cache
//   group   a block, and the loops that repeat it at other addresses
//   task    a range of the schedule's blocks, which one thread runs
//
// For example, swapping the halves of 4096 rows of 512 bytes is one group. Its one loop repeats a
// block 64 times, and the block has two moves, each of which copies one half of 64 rows.

namespace restride::cpu {

/// The entries [first, first + count) of one of the schedule's lists.
struct Entries {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// The index that the next entry of a list will get.
template <class List>
std::uint32_t next_index(const List& list) {
  return static_cast<std::uint32_t>(list.size());
}

template <class T>
std::span<const T> entries_of(const std::vector<T>& list, Entries entries) {
  return {list.data() + entries.first, entries.count};
}

/// An address that moves from block to block, as the loops of a group advance.
struct Base {
  friend bool operator==(const Base&, const Base&) = default;

  plan::Buffer buffer = {};
  std::int32_t shift_list = plan::Piece::kNoShifts;
  /// An index of Schedule::numbers. From there on, that holds the step for each loop of the group.
  std::uint32_t steps = 0;
  /// The start of the task's scratch memory never moves, so the fields above are then unused.
  bool is_scratch = false;
};

inline constexpr Base kScratch = {.is_scratch = true};

struct Place {
  Base base;
  std::int64_t offset = 0;
};

/// Bits that tell which kernels move a piece. Only the description of a plan reads them.
enum KernelFamily : std::uint16_t {
  kTranspose = 1 << 0,
  kUnzip = 1 << 1,
  kZip = 1 << 2,
  kShuffle = 1 << 3,
  kWeave = 1 << 4,
  kRows = 1 << 5,
  kFill = 1 << 6,
  kConvert = 1 << 7,  ///< A cell kernel. A conversion in another kernel's store does not count.
  kNibblePairs = 1 << 8,
  kNibbles = 1 << 9,
  kStreamed = 1 << 10,
  kGather = 1 << 11,
};

/// The arguments of a shuffle, a weave or a zip. Unlike other kernels, those read several sources.
struct Shuffle {
  struct Slot {
    Place src;
    /// The last loop steps from period to period, and the kernel also runs the one before it. All
    /// slots have the same counts and destination steps.
    map::Loops loops;
  };

  ShuffleKernel kernel;
  std::shared_ptr<const void> table;
  std::vector<Slot> slots;
  KernelFamily family;
};

/// The arguments of a gather's kernel, which runs one loop through the indices.
struct GatherMove {
  const plan::Gather* gather;
  GatherKernel kernel;
  IndexedRows rows;
  std::int64_t count;
  /// From one index to the next, in bytes.
  std::int64_t index_step;
  /// The offsets that all the indices occupy, from the first. The kernel looks ahead within them.
  Interval index_footprint;
};

struct Move {
  Place dst;
  /// A shuffle has its own sources and kernel, so if this is set, the fields below are unused.
  const Shuffle* shuffle = nullptr;
  /// If this is set, the offset of `src` and the source steps of `outer_loops` are a gather's, and
  /// the other fields below are unused.
  const GatherMove* gather = nullptr;
  Place src = {};
  Kernel kernel = nullptr;
  const void* parameters = nullptr;
  Box box = {};
  /// Entries of Schedule::loops: the loops around the box, if the move has more than three.
  Entries outer_loops = {};
  /// Whether the move may be skipped when `dst` and `src` turn out to be the same address.
  bool may_be_in_place = false;
};

/// Cache lines that a block reads, to be fetched while an earlier block is streamed out.
struct Prefetch {
  Place src;
  std::int64_t lines;
};

struct Block {
  Entries moves;
  /// If not 0, the block is *staged*. It writes exactly this many bytes from Group::start on, so it
  /// is built in scratch memory and then streamed to its place in whole lines.
  std::int64_t staged_bytes = 0;
};

struct Group {
  /// Entries of Schedule::numbers: the count of each loop, outermost first.
  Entries counts = {};
  /// The last iteration of the innermost loop runs `last`, which may be shorter. The others run
  /// `full`.
  Block full = {};
  Block last = {};
  /// The first byte that a block writes.
  Place start = {};
  /// Entries of Schedule::prefetches, which are made for the block that comes so many later.
  Entries prefetches = {};
  std::int64_t prefetched_blocks_ahead = 0;
  std::int64_t blocks = 1;
  /// Threads share a schedule by *cost*: the bytes that a plain copy would move in the same time.
  /// `first_cost` is that of all earlier groups.
  std::int64_t first_cost = 0;
  std::int64_t block_cost = 0;

  std::int64_t end_cost() const { return first_cost + blocks * block_cost; }
};

/// Which of so many blocks begin in a range of cost, if all cost the same and the first begins at
/// 0.
inline Interval blocks_in(Interval costs, std::int64_t block_cost, std::int64_t blocks) {
  const auto blocks_before = [&](std::int64_t cost) {
    return cost <= 0 ? 0 : cost >= blocks * block_cost ? blocks : ceil_div(cost, block_cost);
  };
  return {blocks_before(costs.lo), blocks_before(costs.hi)};
}

/// The cells of a target of packed fp4 that no group writes. They are moved after the groups,
/// without blocks, since pieces may meet inside a byte.
struct NibblePieces {
  const plan::Target* target;
  std::vector<plan::Piece> pieces;
  std::int64_t cells;
};

/// How a schedule writes its results. To *stream* is to store past the caches, which saves reading
/// each line of the output first.
enum class Stores : std::uint8_t {
  /// Ordinary stores, which go through the caches.
  kCached,
  /// The same, but kernels prefetch the lines that they will store to next.
  kPrefetched,
  /// Long rows are streamed. Other cells are first put in such rows, in scratch memory.
  kStreamedRows,
  /// The same, but a transpose whose rows are whole cache lines streams them by itself.
  kStreamedSquares,
};

struct Schedule {
  bool streams() const {
    return stores == Stores::kStreamedRows || stores == Stores::kStreamedSquares;
  }
  std::int64_t cost() const { return groups.empty() ? 0 : groups.back().end_cost(); }

  std::vector<Group> groups;
  std::vector<NibblePieces> nibbles;
  std::vector<Move> moves;
  /// The counts and steps of the groups' loops.
  std::vector<std::int64_t> numbers;
  std::vector<BoxLoop> loops;
  std::vector<Prefetch> prefetches;
  // Moves point into these three.
  std::vector<std::shared_ptr<const void>> tables;
  std::forward_list<Shuffle> shuffles;
  std::forward_list<Conversion> conversions;

  Stores stores = Stores::kCached;
  /// What a task needs of its runtime::Scratch: for the moves, and for the largest staged block.
  std::int64_t scratch_bytes = 0;
  std::int64_t staging_bytes = 0;
  /// The KernelFamily bits of each piece, by its number.
  detail::SmallVector<std::uint16_t, 32> families;
};

}  // namespace restride::cpu

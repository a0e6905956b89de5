#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/divisor.h"
#include "cuda/operation.h"
#include "plan/program.h"

// What the host tells a kernel. All of it travels in the launch's arguments, so a captured graph
// refers to no memory of the plan's:
//
//   Header | Job, its records, its addresses | Job, ... | Entry...

namespace restride::cuda {

/// CUDA's limit of 32,764 bytes, in whole vectors.
inline constexpr std::size_t kMaxArgumentBytes = 32752;

/// Of one launch.
inline constexpr std::int64_t kMaxBlocks = 0x7fffffff;

inline constexpr int kLanes = 32;
inline constexpr int kWarps = 8;
inline constexpr int kThreads = kWarps * kLanes;

/// The widest load or store.
inline constexpr int kVectorBytes = 16;

/// The most output that one block writes: four vectors for each thread.
inline constexpr std::int64_t kMaxBlockBytes = 16384;

/// The shared memory in which a block puts its output together. Padding adds up to a quarter.
inline constexpr std::int64_t kScratchBytes = kMaxBlockBytes + kMaxBlockBytes / 4;

/// The kernels compute offsets in 32 bits, so the loops of a Piece may lead no further than this
/// from its first cell. The margin is for the threads that count past the last cell.
inline constexpr std::int64_t kMaxReachBytes = (std::int64_t{1} << 31) - (1 << 20);

/// Shorter rows are not worth realigning: most of their vectors would be partly filled.
inline constexpr int kMinRealignedBytes = 64;

/// An addend with this many repeats in its innermost loop keeps that many loads of one cell in
/// flight.
inline constexpr int kRepeatsInFlight = 8;

/// A pointer as a number. For packed fp4 it counts half-bytes.
using Address = std::uint64_t;

/// Where a record begins, in bytes from its job. 0 stands for none.
using Record = std::uint16_t;

/// An index into a job's addresses. 0 is the target's.
using Slot = std::uint16_t;

struct alignas(16) Loop {
  friend bool operator==(const Loop&, const Loop&) = default;

  Divisor count;
  std::int32_t src_step;
  Divisor dst_step;

  // The rest is for a BoxJob, where `count` is the length of one side of a box.

  /// That length in the last box of the job's Cut number `cut`.
  std::uint16_t last_count;
  std::uint16_t cut;
};

/// A run-time start of `bytes` bytes, and its address.
struct Start {
  /// For that start once it is widened to kInt64 or kUInt64.
  plan::Shift shift;
  Slot buffer;
  std::uint8_t bytes;
};

struct Repeat {
  WideDivisor count;
  std::int64_t src_step;
};

/// What an addend has beyond a piece. Its repeats follow it, innermost first: at least one.
struct Terms {
  RESTRIDE_HOST_DEVICE const Repeat* repeats() const {
    return reinterpret_cast<const Repeat*>(this + 1);
  }

  /// The product of the counts of all repeats but the first.
  std::uint64_t outer_count;
  /// Makes a float or a double of a cell of the signs.
  Operation read_sign;
  /// 0 if there are none.
  Slot signs;
  std::uint8_t repeat_count;
};

struct alignas(16) Piece {
  std::int64_t dst;
  /// From `dst` to the end of the last cell.
  std::uint32_t dst_reach;
  /// Innermost first. Loop 0 is a run of neighbouring cells, if only of one. If the operation takes
  /// words, the kernel's "cells" are single bytes.
  Record loops;
  std::uint8_t loop_count;
  /// The OR of the length of a run and of the other loops' steps, all of which the size of an item
  /// must divide. It is odd unless the operation takes words.
  std::uint8_t item_bits;

  /// The source, if it is a constant that is no fill.
  Record constant;
  std::uint8_t start_count;
  /// It has neither such a constant nor starts.
  bool has_fixed_source;
  /// Any other source.
  Slot source;
  Record operation;
  /// They move the source of a piece, but the destination of an addend.
  Record starts;
  Record terms;
  /// Its operation is a rare one, or its steps misalign its cells.
  bool cell_by_cell;
};

/// Blocks that share their pieces. Each kind of job adds its own fields, below. A job begins at a
/// whole vector.
struct Job {
  enum Kind : std::uint8_t { kDirect, kRange, kBox };

  template <class T>
  RESTRIDE_HOST_DEVICE const T* at(Record record) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(this) + record);
  }

  RESTRIDE_HOST_DEVICE Address address(std::uint32_t slot) const {
    return at<Address>(addresses)[slot];
  }

  Kind kind;
  /// An address of this run is no multiple of its cells' size, so all pieces go cell by cell.
  bool misaligned;
  Record addresses;
};

/// The cells of a piece that one warp of a DirectJob takes: [first, end) in the first round, and in
/// each later one those that lie `period` further on.
struct Turn {
  Piece piece;
  std::uint32_t first;
  std::uint32_t end;
  std::uint32_t period;
  /// All that the piece has.
  std::uint32_t cells;
};

/// Each warp moves neighbouring cells of one piece, straight from the source to the output. The
/// warps of all blocks are counted off in rounds, and take one Turn each.
struct alignas(Turn) DirectJob : Job {
  /// They follow the job.
  RESTRIDE_HOST_DEVICE const Turn* turns() const { return reinterpret_cast<const Turn*>(this + 1); }

  Divisor warps_per_round;
  /// Further warps of a round take the last Turn again, each with the next source and a
  /// destination that is `source_dst_step` further on. So equal inputs of a concat share one.
  std::uint16_t last_turn;
  std::uint32_t source_dst_step;
};

/// A block owns a range of the output. It puts the cells that land there together in its scratch,
/// and then *flushes* that to the output. In a sum the scratch holds totals, and all destination
/// offsets count the bytes of totals.
struct RangeJob : Job {
  /// Block b owns `block_bytes` from `range.lo + b * block_bytes`, inside `range`.
  std::uint32_t block_bytes;
  Interval range;
  /// The pieces, and then the addends.
  Record pieces;
  std::uint16_t piece_count;
  std::uint16_t addend_count;
  /// The Operation that takes the scratch to the output.
  Record flush;
};

/// A loop that is too long for one box. The steps lead from one box to the next.
struct Cut {
  /// The source's place along two loops of a panel depends on the source, so their `src_step` is 0.
  enum Role : std::uint8_t {
    kPlain,
    kJoined,  ///< The sources share out its iterations.
    kOwnRows  ///< It is loop 1, and steps over each source's own run.
  };

  Divisor boxes;
  Role role;
  std::int64_t src_step;
  std::int64_t dst_step;
};

/// A block owns a box of the iterations of one piece. The digits of its number, in the bases that
/// the cuts give, say which.
struct BoxJob : Job {
  /// The Piece that reads a box, with the loops in the source's order.
  Record load;
  /// If `load` writes the scratch, the Piece that takes it from there to the output. Otherwise 0.
  Record flush;
  Record cuts;
  std::uint16_t cut_count;

  // The rest is for a panel, whose sources have consecutive slots.

  std::uint16_t sources;
  /// The iteration of the joined loop at which each source begins, and then the loop's count.
  Record borders;
  /// The side of a box along the joined loop, and along the loop over the sources' own rows.
  std::uint16_t joined_side;
  std::uint16_t row_side;
  /// Which of the load's loops is the joined one. None, if its side is 1 and it is no run.
  std::uint8_t joined_loop;
  /// The kernel's cells in one iteration of the joined loop, if that is a run, and otherwise 1.
  std::uint8_t joined_scale;
  std::int64_t joined_src_step;
  std::int64_t joined_dst_step;
};

/// Which blocks of a launch are a job's.
struct Entry {
  std::uint32_t first_block;
  /// This many jobs, up to this one, have the same `first_block`. They take their blocks in turn,
  /// because they read the same memory, and so find it in the cache.
  Divisor ways;
  /// In bytes from the header.
  std::uint32_t job;
};

struct alignas(16) Header {
  template <class T>
  RESTRIDE_HOST_DEVICE const T* at(std::uint32_t offset) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(this) + offset);
  }

  std::uint32_t job_count;
  /// In bytes from here.
  std::uint32_t entries;
};

/// The most that a job can hold in its records and addresses.
inline constexpr std::size_t kMaxJobBytes =
    kMaxArgumentBytes - sizeof(Header) - round_up(sizeof(Entry), kVectorBytes);

}  // namespace restride::cuda

#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/operation.h"
#include "plan/program.h"

// What the host tells the kernel. All of it travels in the launch's arguments, so a captured graph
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

/// The most output that one block writes: four vectors for each thread.
inline constexpr std::int64_t kMaxBlockBytes = 16384;

/// The shared memory in which a block puts its output together. Padding adds up to a quarter.
inline constexpr std::int64_t kStageBytes = kMaxBlockBytes + kMaxBlockBytes / 4;

/// The loops that a block can hold for all the pieces that it moves at once.
inline constexpr int kMaxCarries = 160;

/// An addend with this many repeats in its innermost loop keeps that many loads of one cell in
/// flight.
inline constexpr int kRepeatsInFlight = 8;

/// A pointer as a number. For packed fp4 it counts half-bytes.
using Address = std::uint64_t;

RESTRIDE_HOST_DEVICE inline std::uint32_t high_product(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  return __umulhi(a, b);
#else
  return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32);
#endif
}

RESTRIDE_HOST_DEVICE inline std::uint64_t high_product(std::uint64_t a, std::uint64_t b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
#endif
}

/// A GPU has no integer divider. The product with the reciprocal is the quotient or one less.
template <class Word>
struct Divisor {
  static Divisor of(std::int64_t value) {
    return {static_cast<Word>(value), ~Word{0} / static_cast<Word>(value)};
  }

  RESTRIDE_HOST_DEVICE Word quotient(Word x) const {
    const Word estimate = high_product(x, reciprocal);
    return estimate + (x - estimate * value >= value);
  }

  RESTRIDE_HOST_DEVICE Word remainder(Word x) const { return x - quotient(x) * value; }

  Word value;
  Word reciprocal;
};

/// Where a record begins, in bytes from its job. 0 stands for none.
using Record = std::uint16_t;

/// An index into a job's addresses. 0 is the target's.
using Slot = std::uint16_t;

struct RangeLoop {
  Divisor<std::uint64_t> count;
  Divisor<std::uint64_t> dst_step;
  std::int64_t src_step;
};

/// A loop that is cut into `tiles` parts of `extent` iterations. Block b takes the part
/// `b / block_step % tiles`.
struct BoxLoop {
  std::int64_t count;
  std::int64_t dst_step;
  std::int64_t src_step;
  Divisor<std::uint32_t> block_step;
  Divisor<std::uint32_t> tiles;
  std::uint16_t extent;
  std::uint16_t stage_step;
  /// That of loop i names the loop that is i-th from the inside when the source is read.
  std::uint32_t load_order;
};

/// A run-time start, and the buffer that holds it.
struct Start {
  plan::Shift shift;
  Slot buffer;
};

struct Repeat {
  Divisor<std::uint64_t> count;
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
  /// The cells and the signs become floats by kFloatCast, and the repeats keep cells aligned.
  bool plain_floats;
};

struct Piece {
  std::int64_t dst;
  Record operation;
  /// Innermost first. Loop 0 is a run of neighbouring cells, if only of one.
  Record loops;
  /// They move the source of a piece, but the destination of an addend.
  Record starts;
  Record terms;
  /// The source, if it is a constant that is no fill.
  Record constant;
  /// Any other source.
  Slot source;
  std::uint8_t loop_count;
  std::uint8_t start_count;
};

/// Blocks that share their pieces.
struct Job {
  enum Kind : std::uint8_t {
    /// A block owns a range of the output, and takes from each piece the cells that land in it.
    kRange,
    /// The same, but the pieces land in the stage as the totals of a sum, in whose bytes all
    /// destination offsets count.
    kSum,
    /// A block owns a box of the iterations of one piece. Several sources may share out one of its
    /// loops among them, as the inputs of a concat do.
    kBox,
  };

  template <class T>
  RESTRIDE_HOST_DEVICE const T* at(Record record) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(this) + record);
  }

  /// But for kBox: block b owns `block_bytes` from `range.lo + b * block_bytes`, inside `range`.
  Interval range;
  std::uint32_t block_bytes;

  Record addresses;
  /// One per source, but for kBox one in all, whose sources have consecutive slots.
  Record pieces;
  std::uint16_t sources;
  /// The operation that takes the stage to the output. 0 if the cells go there directly.
  Record flush;
  /// For kBox with several sources: the iteration of `shared_loop` at which each begins, and then
  /// its count.
  Record borders;
  std::uint8_t shared_loop;
  /// In each source, loop 1 steps over just that source's part of the run.
  bool dense_sources;

  Kind kind;
  /// A block moves 2^round_shift sources at once, and gives each room for `carries_per_source`.
  std::uint8_t round_shift;
  std::uint8_t carries_per_source;
};

/// Which blocks of a launch are a job's.
struct Entry {
  /// This job and those before it have so many blocks.
  std::uint32_t block_end;
  /// This many jobs in a row have the same `block_end`, and take their blocks in turn. They read
  /// the same memory, and so find it in the cache.
  Divisor<std::uint32_t> ways;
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
inline constexpr std::size_t kMaxJobBytes = kMaxArgumentBytes - sizeof(Header) - sizeof(Entry);

}  // namespace restride::cuda

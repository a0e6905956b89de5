#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/arguments.h"
#include "cuda/kernel/memory.h"

// What every kind of job hands to the movers.

namespace restride::cuda {

/// The cells [first, end) of a piece, which are numbered with loop 0 innermost.
struct Portion {
  RESTRIDE_HOST_DEVICE const Operation& operation() const {
    return *job.at<Operation>(piece.operation);
  }

  RESTRIDE_HOST_DEVICE const Loop& loop(int k) const { return job.at<Loop>(piece.loops)[k]; }

  RESTRIDE_HOST_DEVICE std::uint32_t dst_step(int k) const { return loop(k).dst_step.value; }

  RESTRIDE_HOST_DEVICE bool goes_cell_by_cell() const {
    return piece.cell_by_cell || job.misaligned;
  }

  // A BoxPortion has its own versions of these three, so the movers take either type.

  RESTRIDE_HOST_DEVICE Divisor count(int k) const { return loop(k).count; }
  RESTRIDE_HOST_DEVICE std::int32_t src_step(int k) const { return loop(k).src_step; }
  RESTRIDE_HOST_DEVICE std::uint32_t item_bits() const { return piece.item_bits; }

  const Job& job;
  const Piece& piece;
  /// Of cell 0, even if that is not one of the portion's.
  Address src;
  Address dst;
  std::uint32_t first;
  std::uint32_t end;
  bool writes_scratch;
};

/// What the run-time starts of a piece add to its offset.
RESTRIDE_HOST_DEVICE inline std::int64_t shift_of(const Job& job, const Piece& piece) {
  std::int64_t offset = 0;
  RESTRIDE_NO_UNROLL
  for (int i = 0; i < piece.start_count; ++i) {
    const Start& start = job.at<Start>(piece.starts)[i];
    // Widening the start here spares every caller the code that loads each integer type.
    const auto* bytes = pointer_to<const std::uint8_t>(job.address(start.buffer));
    const bool is_signed = start.shift.kind == DType::kInt64;
    std::uint64_t wide = is_signed && bytes[start.bytes - 1] >= 0x80 ? ~std::uint64_t{0} : 0;
    RESTRIDE_NO_UNROLL
    for (int k = start.bytes; k-- > 0;) wide = wide << 8 | bytes[k];
    plan::Shift shift = start.shift;
    shift.kind = is_signed ? DType::kInt64 : DType::kUInt64;
    shift.offset = 0;
    offset += shift.evaluate(&wide);
  }
  return offset;
}

/// Where cell 0 of a piece lies in its source, or in a later source of its panel.
RESTRIDE_HOST_DEVICE inline Address source_of(const Job& job, const Piece& piece,
                                              std::uint32_t source = 0) {
  const Address address = job.address(piece.source + source);
  if (piece.has_fixed_source) return address;
  return piece.constant != 0 ? address_of(job.at<char>(piece.constant))
                             : address + shift_of(job, piece);
}

/// A thread's place among the warps that move one portion.
///
/// An *item* is what one load or store moves. The warps take *chunks* of items in turn. In a chunk,
/// neighbouring lanes take neighbouring items, and a lane issues all its loads before it uses the
/// first, so that they wait for memory together.
struct Crew {
  /// For items of `item_cells` from cell `first` to `end`: calls `visit(cell)` with this lane's
  /// first item of each of its warp's chunks. Its other items follow at distances of kLanes items,
  /// and may lie past `end`.
  template <int kItemsPerLane, class Visit>
  RESTRIDE_HOST_DEVICE void for_each_chunk(std::uint32_t first, std::uint32_t end,
                                           std::uint32_t item_cells, Visit visit) const {
    const std::uint32_t chunk_cells = kItemsPerLane * kLanes * item_cells;
    RESTRIDE_NO_UNROLL
    for (first += warp * chunk_cells; first < end; first += warps * chunk_cells) {
      visit(afresh(first + lane * item_cells));
    }
  }

  std::uint32_t lane;
  std::uint32_t warp;
  std::uint32_t warps;
};

/// The movers of words give each lane this many, which keeps 32 bytes in flight.
inline constexpr int kWordsPerLane = 8;
inline constexpr int kWordChunkBytes = 4 * kWordsPerLane * kLanes;

/// Where some iterations of a portion's loops lie, in bytes from cell 0.
template <int kCount>
struct Offsets {
  /// `index(i)` counts the iterations of `first_loop` and of all loops outside it.
  template <class SomePortion, class Index>
  RESTRIDE_HOST_DEVICE Offsets(const SomePortion& portion, int first_loop, Index index)
      : Offsets(portion, first_loop, index,
                first_loop < portion.piece.loop_count ? portion.src_step(first_loop) : 0,
                first_loop < portion.piece.loop_count ? portion.dst_step(first_loop) : 0) {}

  /// For a caller that knows the steps of `first_loop`.
  template <class SomePortion, class Index>
  RESTRIDE_HOST_DEVICE Offsets(const SomePortion& portion, int first_loop, Index index,
                               std::uint32_t src_step, std::uint32_t dst_step) {
    // Each iteration of a loop adds its step, less what the loop inside it has added by running
    // through its count. The sums are unsigned because only their totals fit in 31 bits.
    std::uint32_t iterations[kCount];
    RESTRIDE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      iterations[i] = index(i);
      src[i] = iterations[i] * src_step;
      dst[i] = iterations[i] * dst_step;
    }
    const auto add_loop = [&](int k) {
      const Divisor inner = portion.count(k - 1);
      const std::uint32_t src_jump = portion.src_step(k) - inner.value * src_step;
      const std::uint32_t dst_jump = portion.dst_step(k) - inner.value * dst_step;
      src_step = portion.src_step(k);
      dst_step = portion.dst_step(k);
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        iterations[i] = inner.quotient(iterations[i]);
        src[i] += iterations[i] * src_jump;
        dst[i] += iterations[i] * dst_jump;
      }
    };
    // Most pieces have two loops or fewer, and then the compiler sets up no loop here.
    if (first_loop + 1 >= portion.piece.loop_count) return;
    add_loop(first_loop + 1);
    RESTRIDE_NO_UNROLL
    for (int k = first_loop + 2; k < portion.piece.loop_count; ++k) add_loop(k);
  }

  /// A source may run backwards, so read these as signed.
  std::uint32_t src[kCount];
  std::uint32_t dst[kCount];
};

/// The address at a signed offset that was computed without a sign.
RESTRIDE_HOST_DEVICE inline Address plus(Address address, std::uint32_t offset) {
  return address + static_cast<std::int32_t>(offset);
}

}  // namespace restride::cuda

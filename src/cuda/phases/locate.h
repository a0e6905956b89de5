#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/arguments.h"
#include "cuda/phases/convert.h"
#include "cuda/phases/slice.h"

// The phase that reads the arguments. It leaves in shared memory the slices that the block moves.

namespace restride::cuda {

/// One block's view of its job.
class Locator {
 public:
  RESTRIDE_HOST_DEVICE Locator(const Header& header, std::uint32_t block, Shared& shared)
      : shared_(shared) {
    const auto* entries = header.at<Entry>(header.entries);
    const int first = partition_point(static_cast<int>(header.job_count) - 1,
                                      [&](int i) { return entries[i].block_end <= block; });
    const std::uint32_t turn = block - (first == 0 ? 0 : entries[first - 1].block_end);
    const Divisor<std::uint32_t> ways = entries[first].ways;
    block_ = ways.quotient(turn);
    job_ = header.at<Job>(entries[first + ways.remainder(turn)].job);
  }

  /// Makes slice `lane` of this round, which reads one source. Returns its number of items.
  RESTRIDE_HOST_DEVICE std::uint32_t locate_source(int round, int lane) const {
    const Interval sources = this->sources();
    if (round == 0 && lane == 0) {
      shared_.rounds = static_cast<int>((sources.size() - 1) >> job_->round_shift) + 1;
      shared_.staged = job_->flush != 0;
    }
    const int source = static_cast<int>(sources.lo) + (round << job_->round_shift) + lane;
    if (lane >> job_->round_shift != 0 || source >= sources.hi) return 0;

    const bool box = job_->kind == Job::kBox;
    const Piece& piece = pieces()[box ? 0 : source];
    Cursor first = {piece.constant != 0 ? address_of(job_->at<char>(piece.constant))
                    : piece.source != 0 ? address(piece.source + (box ? source : 0))
                                        : 0,
                    static_cast<Address>(piece.dst)};
    const std::int64_t shift = shift_of(piece);
    first.src += piece.terms == 0 ? shift : 0;
    first.dst += piece.terms == 0 ? 0 : shift;
    SliceBuilder slice(shared_, lane, lane * job_->carries_per_source);
    if (box) {
      cut_box(piece, source, first, slice);
    } else if (!cut_range(piece, first, slice)) {
      return 0;
    }
    const std::uint32_t items =
        slice.finish(*job_->at<Operation>(piece.operation), first.src, first.dst);
    if (piece.terms != 0) make_addend(*job_->at<Terms>(piece.terms), shared_.slices[lane]);
    return items;
  }

  /// The same for one of the slices that copy the stage to the output.
  RESTRIDE_HOST_DEVICE std::uint32_t locate_flush(int part) const {
    if (job_->flush == 0) return 0;
    const Operation& operation = *job_->at<Operation>(job_->flush);
    SliceBuilder slice(shared_, Shared::kFlush + part, kMaxCarries);
    Cursor first = {address_of(shared_.stage), address(0)};
    if (job_->kind == Job::kBox) {
      if (part != 0) return 0;
      flush_box(first, slice);
    } else if (!flush_range(operation, part, first, slice)) {
      return 0;
    }
    return slice.finish(operation, first.src, first.dst);
  }

 private:
  struct Cursor {
    Address src;
    Address dst;
  };

  /// The first of 0, ..., count - 1 that is not `before`, or `count`.
  template <class Before>
  RESTRIDE_HOST_DEVICE static int partition_point(int count, Before before) {
    int lo = 0;
    while (lo < count) {
      const int middle = (lo + count) >> 1;
      if (before(middle)) {
        lo = middle + 1;
      } else {
        count = middle;
      }
    }
    return lo;
  }

  RESTRIDE_HOST_DEVICE Address address(int slot) const {
    return job_->at<Address>(job_->addresses)[slot];
  }

  RESTRIDE_HOST_DEVICE const Piece* pieces() const { return job_->at<Piece>(job_->pieces); }

  /// Those that may have cells in this block. There is at least one.
  RESTRIDE_HOST_DEVICE Interval sources() const {
    if (job_->borders == 0) return {0, job_->sources};
    const Interval part = tile(box_loops()[job_->shared_loop]);
    const std::uint32_t* borders = this->borders();
    return {partition_point(job_->sources, [&](int i) { return borders[i + 1] <= part.lo; }),
            partition_point(job_->sources, [&](int i) { return borders[i] < part.hi; })};
  }

  RESTRIDE_HOST_DEVICE std::int64_t shift_of(const Piece& piece) const {
    std::int64_t offset = 0;
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < piece.start_count; ++i) {
      const Start start = job_->at<Start>(piece.starts)[i];
      // So that the loads of all other types are left out.
      if (!is_integer(start.shift.kind)) __builtin_unreachable();
      offset += start.shift.evaluate(pointer_to<char>(address(start.buffer)));
    }
    return offset;
  }

  // Ranges.

  RESTRIDE_HOST_DEVICE Interval range() const {
    const std::int64_t lo = job_->range.lo + std::int64_t{block_} * job_->block_bytes;
    return {lo, std::min(lo + job_->block_bytes, job_->range.hi)};
  }

  /// Where the range begins in the stage, whose vectors then match those of the output.
  RESTRIDE_HOST_DEVICE std::int64_t lead() const {
    return job_->kind == Job::kSum ? 0 : (address(0) + range().lo) & 15;
  }

  /// One loop of map::rank(), for an offset that has `left` to go.
  RESTRIDE_HOST_DEVICE static void descend(const RangeLoop& loop, std::int64_t& left,
                                           std::uint64_t& rank) {
    const std::uint64_t index =
        left <= 0 ? 0 : std::min(loop.dst_step.quotient(left), loop.count.value - 1);
    rank = rank * loop.count.value + index;
    left -= static_cast<std::int64_t>(index * loop.dst_step.value);
  }

  /// Moves `first` from the piece's first cell, with `dst` as an offset, to the block's. False if
  /// the block has none.
  RESTRIDE_HOST_DEVICE bool cut_range(const Piece& piece, Cursor& first,
                                      SliceBuilder& slice) const {
    const auto* loops = job_->at<RangeLoop>(piece.loops);
    Interval left = range().shifted(-static_cast<std::int64_t>(first.dst));
    std::uint64_t rank = 0;
    std::uint64_t end = 0;
    RESTRIDE_NO_UNROLL
    for (int i = piece.loop_count; i-- > 0;) {
      descend(loops[i], left.lo, rank);
      descend(loops[i], left.hi, end);
    }
    rank += left.lo > 0;
    end += left.hi > 0;
    if (rank == end) return false;

    slice.begin(end - rank);
    first.dst += job_->flush == 0 ? address(0) : address_of(shared_.stage) + lead() - range().lo;
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < piece.loop_count; ++i) {
      const RangeLoop loop = loops[i];
      const std::uint64_t outer = loop.count.quotient(rank);
      const std::uint64_t start = rank - outer * loop.count.value;
      slice.push(loop.count.value, start, loop.src_step, loop.dst_step.value);
      first.src += start * loop.src_step;
      first.dst += start * loop.dst_step.value;
      rank = outer;
    }
    return true;
  }

  /// The body of a copy is whole vectors. A cast is all body.
  RESTRIDE_HOST_DEVICE bool flush_range(const Operation& operation, int part, Cursor& first,
                                        SliceBuilder& slice) const {
    const int shift = trailing_zeros(operation.src_size);
    const std::int64_t cells = range().size() >> shift;
    const std::int64_t head = std::min(-lead() & 15, cells);
    const std::int64_t tail = operation.takes_words() ? (cells - head) & 15 : 0;
    const Interval own = part == 0   ? Interval{0, head}
                         : part == 1 ? Interval{head, cells - tail}
                                     : Interval{cells - tail, cells};
    if (own.empty()) return false;
    slice.begin(own.size());
    slice.push(own.size(), 0, operation.src_size, operation.dst_size);
    first.src += lead() + (own.lo << shift);
    first.dst += ((range().lo >> shift) + own.lo) * operation.dst_size;
    return true;
  }

  RESTRIDE_HOST_DEVICE void make_addend(const Terms& terms, Slice& slice) const {
    const std::int64_t first_total = range().lo >> trailing_zeros(slice.dst_size);
    slice.terms = &terms;
    slice.signs =
        terms.signs == 0 ? 0 : address(terms.signs) + first_total * terms.read_sign.src_size;
    const bool plain = terms.plain_floats && slice.mover == Slice::kNarrow &&
                       (slice.signs & (terms.read_sign.src_size - 1)) == 0;
    slice.mover = !plain                                            ? Slice::kAddAny
                  : terms.repeats()->count.value < kRepeatsInFlight ? Slice::kAddCells
                                                                    : Slice::kAddRepeats;
  }

  // Boxes.

  RESTRIDE_HOST_DEVICE const BoxLoop* box_loops() const {
    return job_->at<BoxLoop>(pieces()->loops);
  }

  RESTRIDE_HOST_DEVICE const std::uint32_t* borders() const {
    return job_->at<std::uint32_t>(job_->borders);
  }

  /// The iterations of the loop that are this block's.
  RESTRIDE_HOST_DEVICE Interval tile(const BoxLoop& loop) const {
    const std::int64_t index = loop.tiles.remainder(loop.block_step.quotient(block_));
    return {index * loop.extent, std::min((index + 1) * loop.extent, loop.count)};
  }

  /// As cut_range(), for the part of the box that `source` has.
  RESTRIDE_HOST_DEVICE void cut_box(const Piece& piece, int source, Cursor& first,
                                    SliceBuilder& slice) const {
    const BoxLoop* loops = box_loops();
    const int shared_loop = job_->shared_loop;
    const Interval owned = job_->borders == 0 ? Interval{0, loops[shared_loop].count}
                                              : Interval{borders()[source], borders()[source + 1]};
    const auto part_of = [&](int i, Interval whole) {
      return i == shared_loop ? whole.intersection(owned) : whole;
    };
    const auto src_step = [&](int i) {
      return i == 1 && job_->dense_sources ? owned.size() * loops[0].src_step : loops[i].src_step;
    };
    const bool staged = job_->flush != 0;
    first.dst = staged ? address_of(shared_.stage) : first.dst + address(0);
    std::int64_t cells = 1;
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < piece.loop_count; ++i) {
      const Interval whole = tile(loops[i]);
      const Interval part = part_of(i, whole);
      cells *= part.size();
      first.src += (part.lo - (i == shared_loop ? owned.lo : 0)) * src_step(i);
      first.dst +=
          staged ? (part.lo - whole.lo) * loops[i].stage_step : part.lo * loops[i].dst_step;
    }
    slice.begin(cells);
    RESTRIDE_NO_UNROLL
    for (int position = 0; position < piece.loop_count; ++position) {
      const auto i = static_cast<int>(loops[position].load_order);
      slice.push(part_of(i, tile(loops[i])).size(), 0, src_step(i),
                 staged ? loops[i].stage_step : loops[i].dst_step);
    }
  }

  /// The flush is a plain copy, whose cells are bytes.
  RESTRIDE_HOST_DEVICE void flush_box(Cursor& first, SliceBuilder& slice) const {
    const Piece& piece = *pieces();
    const BoxLoop* loops = box_loops();
    std::int64_t bytes = loops[0].dst_step;
    first.dst += piece.dst;
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < piece.loop_count; ++i) {
      const Interval part = tile(loops[i]);
      bytes *= part.size();
      first.dst += part.lo * loops[i].dst_step;
    }
    slice.begin(bytes);
    slice.push(loops[0].dst_step, 0, 1, 1);
    RESTRIDE_NO_UNROLL
    for (int i = 0; i < piece.loop_count; ++i) {
      slice.push(tile(loops[i]).size(), 0, loops[i].stage_step, loops[i].dst_step);
    }
  }

  Shared& shared_;
  const Job* job_;
  /// Among the blocks of the job.
  std::uint32_t block_;
};

/// The first warp takes a source per lane, while the second prepares the flush.
RESTRIDE_HOST_DEVICE inline void locate(const Header& header, std::uint32_t block, int round,
                                        int thread, Shared& shared) {
  if (thread >= (round == 0 ? 2 * kLanes : kLanes)) return;
  std::uint32_t items = 0;
  if (thread < Shared::kFlush + Shared::kFlushSlices) {
    const Locator locator(header, block, shared);
    items = thread < Shared::kFlush ? locator.locate_source(round, thread)
                                    : locator.locate_flush(thread - Shared::kFlush);
  }
  shared.items[thread] = items;
}

}  // namespace restride::cuda

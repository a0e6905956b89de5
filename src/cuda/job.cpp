#include "cuda/job.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace restride::cuda {

Record JobWriter::reserve(std::size_t bytes) {
  const std::size_t first = words_.size();
  for (std::size_t i = 0; i < bytes; i += 8) words_.push_back(0);
  return static_cast<Record>(8 * first);
}

template <class T>
Record JobWriter::put(Span<T> items) {
  const std::size_t first = words_.size();
  const Record record = reserve(items.size() * sizeof(T));
  std::memcpy(&words_[first], items.data(), items.size() * sizeof(T));
  return record;
}

template <class T>
Record JobWriter::share(Span<T> items, Record previous) {
  const std::size_t bytes = items.size() * sizeof(T);
  const bool same = previous != 0 && previous + bytes <= 8 * words_.size() &&
                    std::memcmp(&words_[previous / 8], items.data(), bytes) == 0;
  return same ? previous : put(items);
}

Slot JobWriter::bind(plan::Buffer buffer, std::int64_t offset, std::int32_t scale) {
  bindings_.push_back({buffer, scale, offset});
  return static_cast<Slot>(bindings_.size() - 1);
}

Slot JobWriter::bind_cells(plan::Buffer buffer, std::int64_t offset) {
  return bind(buffer, offset, units_per_byte(target_.dtype));
}

JobWriter::JobWriter(const plan::Program& program, const plan::Target& target, const Panel& panel,
                     const Box& box)
    : program_(program), target_(target) {
  reserve(sizeof(Job));
  bind_cells(target.buffer, 0);
  const Transfer& whole = panel.whole;
  Piece piece = describe(whole);
  for (const plan::Piece& other : Span(whole.piece + 1, panel.sources() - 1)) {
    bind_cells(other.source, other.src);
  }

  PerLoop<BoxLoop> loops(whole.loops.size());
  // Blocks that read the same cells are neighbours, so that they find them in the cache.
  for (const bool rereads : {true, false}) {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      const map::Loop loop = whole.loops[i];
      if (rereads != (loop.src_step == 0)) continue;
      const std::int64_t tiles = ceil_div(loop.count, box.extents[i]);
      // Too many blocks are refused later, and must only not wrap to 0 here.
      const auto divisor = [](std::int64_t value) {
        return Divisor<std::uint32_t>::of(std::min(value, kMaxBlocks));
      };
      loops[i] = {loop.count,
                  loop.dst_step,
                  loop.src_step,
                  divisor(blocks_),
                  divisor(tiles),
                  static_cast<std::uint16_t>(box.extents[i]),
                  static_cast<std::uint16_t>(box.stage_steps.empty() ? 0 : box.stage_steps[i]),
                  box.load_order[i]};
      blocks_ *= tiles;
    }
  }
  piece.loops = put<BoxLoop>(loops);

  job_.kind = Job::kBox;
  job_.pieces = put<Piece>({piece});
  job_.sources = panel.sources();
  if (!box.stage_steps.empty()) job_.flush = put<Operation>({Operation()});
  if (!panel.borders.empty()) job_.borders = put<std::uint32_t>(panel.borders);
  job_.shared_loop = panel.shared_loop;
  job_.dense_sources = panel.dense_sources;
}

JobWriter::JobWriter(const plan::Program& program, const plan::Target& target, Interval range,
                     std::int64_t block_bytes, bool staged, std::size_t sources)
    : program_(program), target_(target), blocks_(ceil_div(range.size(), block_bytes)) {
  reserve(sizeof(Job));
  bind(target.buffer, target.sums() ? target.footprint.lo : 0);
  job_.kind = target.sums() ? Job::kSum : Job::kRange;
  job_.range = range;
  job_.block_bytes = block_bytes;
  if (staged) {
    job_.flush = put<Operation>(
        {target.sums() ? operation_of(target.sum_dtype, {}, target.dtype) : Operation()});
  }
  job_.pieces = reserve(sources * sizeof(Piece));
}

void JobWriter::add(const Transfer& transfer) {
  if (!fits()) return;
  PerLoop<RangeLoop> loops;
  for (const map::Loop& loop : transfer.loops) {
    using Wide = Divisor<std::uint64_t>;
    loops.push_back({Wide::of(loop.count), Wide::of(loop.dst_step), loop.src_step});
  }
  Piece piece = describe(transfer);
  piece.loops = share<RangeLoop>(loops, previous_.loops);
  std::memcpy(&words_[(job_.pieces + job_.sources++ * sizeof piece) / 8], &piece, sizeof piece);
  previous_ = piece;
}

Piece JobWriter::describe(const Transfer& transfer) {
  const plan::Piece& original = *transfer.piece;
  Piece piece = {};
  piece.dst = transfer.dst;
  piece.loop_count = transfer.loops.size();
  job_.carries_per_source = std::max<int>(job_.carries_per_source, piece.loop_count - 1);
  const bool same_operation =
      previous_.operation != 0 &&
      load_unaligned<Operation>(&words_[previous_.operation / 8]) == transfer.operation;
  piece.operation = same_operation ? previous_.operation : put<Operation>({transfer.operation});

  if (original.source.space == plan::Buffer::kConstants) {
    if (!transfer.constant.empty()) piece.constant = put<unsigned char>(transfer.constant);
    return piece;
  }
  piece.source = bind_cells(original.source, original.src);
  if (transfer.addend == nullptr) {
    add_starts(piece, original.shift_list, false);
  } else {
    add_starts(piece, transfer.addend->dst_shift_list, true);
    piece.terms = add_terms(transfer);
  }
  return piece;
}

void JobWriter::add_starts(Piece& piece, std::int32_t shift_list, bool moves_dst) {
  if (shift_list == plan::Piece::kNoShifts) return;
  piece.starts = reserve(0);
  for (plan::Shift shift : program_.shift_lists[shift_list]) {
    if (moves_dst) shift.stride = total_step(target_, shift.stride);
    if (shift.starts.space == plan::Buffer::kConstants) {
      (moves_dst ? piece.dst : bindings_[piece.source].offset) +=
          shift.evaluate(program_.constants.data());
    } else {
      put<Start>({{shift, bind(shift.starts, 0)}});
      ++piece.start_count;
    }
  }
}

Record JobWriter::add_terms(const Transfer& transfer) {
  const plan::Addend& addend = *transfer.addend;
  Terms terms = {};
  terms.outer_count = 1;
  terms.plain_floats = transfer.operation.code == Operation::kFloatCast;
  PerLoop<Repeat> repeats;
  for (std::size_t i = addend.repeats.size(); i-- > 0;) {
    const map::Loop loop = addend.repeats[i];
    if (!repeats.empty()) terms.outer_count *= loop.count;
    terms.plain_floats &= loop.src_step % transfer.operation.src_size == 0;
    repeats.push_back({Divisor<std::uint64_t>::of(loop.count), loop.src_step});
  }
  if (repeats.empty()) repeats.push_back({Divisor<std::uint64_t>::of(1), 0});
  terms.repeat_count = repeats.size();

  if (addend.signs) {
    const DType dtype = addend.signs->dtype;
    terms.signs = bind(addend.signs->buffer, addend.signs->offset);
    terms.read_sign =
        number_operation_of(dtype, {}, dtype.size() == 8 ? DType::kFloat64 : DType::kFloat32);
    terms.plain_floats &= terms.read_sign.code == Operation::kFloatCast;
  } else if (addend.repeats.empty()) {
    // Nothing else tells such terms apart.
    Record& known = single_terms_[terms.plain_floats];
    if (known != 0) return known;
    known = reserve(0);
  }
  const Record record = put<Terms>({terms});
  put<Repeat>(repeats);
  return record;
}

JobView JobWriter::finish() {
  const int room = kMaxCarries / std::max<int>(job_.carries_per_source, 1);
  job_.round_shift = std::bit_width(static_cast<unsigned>(std::min(room, kLanes))) - 1;
  job_.addresses = reserve(0);
  std::memcpy(words_.data(), &job_, sizeof job_);
  return {words_, bindings_, blocks_};
}

}  // namespace restride::cuda

#include "cuda/job.h"

namespace restride::cuda {

JobWriter::JobWriter(const plan::Program& program, const plan::Target& target)
    : program_(program), target_(target) {
  bind(target.buffer, target.sums() ? target.footprint.lo : 0, 1, units_per_byte(target.dtype));
}

Record JobWriter::reserve(std::size_t bytes, std::size_t alignment) {
  while (8 * words_.size() % alignment != 0) words_.push_back(0);
  const std::size_t first = words_.size();
  for (std::size_t i = 0; i < bytes; i += 8) words_.push_back(0);
  return static_cast<Record>(8 * first);
}

template <class T>
Record JobWriter::share(Span<T> items, Records& known) {
  for (const Record record : known) {
    bool same = record + items.size() * sizeof(T) <= 8 * words_.size();
    for (std::size_t i = 0; same && i < items.size(); ++i) {
      same = load_unaligned<T>(&words_[(record + i * sizeof(T)) / 8]) == items[i];
    }
    if (same) return record;
  }
  known.push_back(put(items));
  return known.back();
}

Slot JobWriter::bind(plan::Buffer buffer, std::int64_t offset, std::uint8_t cell_bytes,
                     std::uint8_t scale) {
  bindings_.push_back({buffer, scale, cell_bytes, offset});
  return static_cast<Slot>(bindings_.size() - 1);
}

void JobWriter::writes(std::uint8_t cell_bytes, bool cell_by_cell) {
  bindings_[0].cell_bytes = std::max(bindings_[0].cell_bytes, cell_bytes);
  if (cell_by_cell) needs_ |= kCellByCell;
}

Piece JobWriter::piece_of(std::int64_t dst, const Operation& operation, Span<Loop> loops) {
  Piece piece = {};
  piece.dst = dst;
  piece.dst_reach = loops[0].dst_step.value;
  piece.item_bits = (loops.size() > 1 ? loops[0].count.value : 0) | !operation.takes_words();
  piece.operation = share<Operation>({operation}, operations_);
  piece.loops = share(loops, loops_);
  piece.loop_count = loops.size();
  for (const Loop& loop : loops) {
    piece.dst_reach += (loop.count.value - 1) * loop.dst_step.value;
    if (&loop != loops.begin()) piece.item_bits |= loop.src_step | loop.dst_step.value;
  }
  return piece;
}

Piece JobWriter::piece_of(const Transfer& transfer, Span<Loop> loops) {
  Piece piece = piece_of(transfer.dst, transfer.operation, loops);
  piece.cell_by_cell =
      transfer.operation.code >= Operation::kCellOps || !transfer.keeps_alignment();
  const plan::Buffer source = transfer.piece->source;
  if (source.space != plan::Buffer::kConstants) {
    piece.source =
        bind(source, transfer.src, transfer.operation.src_size, units_per_byte(target_.dtype));
    add_starts(piece, transfer);
    if (transfer.addend != nullptr) add_terms(piece, transfer);
  } else if (!transfer.constant.empty()) {
    // At a whole vector, so that it can be loaded as such.
    reserve(0, kVectorBytes);
    piece.constant = put<unsigned char>(transfer.constant) + transfer.src;
  }
  piece.has_fixed_source = piece.constant == 0 && piece.start_count == 0;
  // The totals of a sum are written to the scratch, and only their flush writes the target.
  writes(target_.sums() ? 1 : transfer.operation.dst_size, piece.cell_by_cell);
  return piece;
}

void JobWriter::bind_later_sources(const Transfer& first, std::size_t sources) {
  for (const plan::Piece& piece : Span(first.piece + 1, sources - 1)) {
    bind(piece.source, piece.src, first.operation.src_size, units_per_byte(target_.dtype));
  }
}

void JobWriter::add_starts(Piece& piece, const Transfer& transfer) {
  const bool moves_dst = transfer.addend != nullptr;
  const std::int32_t shift_list =
      moves_dst ? transfer.addend->dst_shift_list : transfer.piece->shift_list;
  if (shift_list == plan::Piece::kNoShifts) return;
  piece.starts = reserve(0, alignof(Start));
  for (plan::Shift shift : program_.shift_lists[shift_list]) {
    if (moves_dst) shift.stride = total_step(target_, shift.stride);
    if (shift.starts.space == plan::Buffer::kConstants) {
      (moves_dst ? piece.dst : bindings_[piece.source].offset) +=
          shift.evaluate(program_.constants.data());
      continue;
    }
    piece.cell_by_cell |= !moves_dst && shift.stride % transfer.operation.src_size != 0;
    const auto bytes = static_cast<std::uint8_t>(DType(shift.kind).size());
    const Slot slot = bind(shift.starts, shift.offset, 1);
    shift.kind = is_signed_integer(shift.kind) ? DType::kInt64 : DType::kUInt64;
    put<Start>({{shift, slot, bytes}});
    ++piece.start_count;
  }
}

void JobWriter::add_terms(Piece& piece, const Transfer& transfer) {
  const plan::Addend& addend = *transfer.addend;
  const bool is_single = addend.repeats.empty() && !addend.signs;
  if (is_single && single_terms_ != 0) {
    piece.terms = single_terms_;
    return;
  }
  Terms terms = {};
  terms.outer_count = 1;
  PerLoop<Repeat> repeats;
  for (std::size_t i = addend.repeats.size(); i-- > 0;) {
    const map::Loop loop = addend.repeats[i];
    if (!repeats.empty()) terms.outer_count *= loop.count;
    piece.cell_by_cell |= loop.src_step % transfer.operation.src_size != 0;
    repeats.push_back({WideDivisor::of(loop.count), loop.src_step});
  }
  if (repeats.empty()) repeats.push_back({WideDivisor::of(1), 0});
  terms.repeat_count = repeats.size();

  if (addend.signs) {
    const DType dtype = addend.signs->dtype;
    terms.signs = bind(addend.signs->buffer, addend.signs->offset, dtype.size());
    terms.read_sign =
        number_operation_of(dtype, {}, dtype.size() == 8 ? DType::kFloat64 : DType::kFloat32);
    piece.cell_by_cell |= terms.read_sign.code != Operation::kFloatCast;
  }
  piece.terms = put<Terms>({terms});
  put<Repeat>(repeats);
  if (is_single) single_terms_ = piece.terms;
}

}  // namespace restride::cuda

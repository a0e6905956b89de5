#include "plan/overlap.h"

#include <algorithm>
#include <cstdlib>

// Addresses here are integers in the unit of the target's offsets, unless a name says bytes.

namespace restride::plan {
namespace {

/// Without its top byte, which may hold a tag, an address leaves room for arithmetic.
std::int64_t byte_address(const char* pointer) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(pointer) % kMaxBytes);
}

std::int64_t address_of(const char* pointer, const Target& target) {
  return byte_address(pointer) * units_per_byte(target.dtype);
}

Interval to_bytes(Interval offsets, const Target& target) {
  if (target.dtype != DType::kFloat4Packed) return offsets;
  return {floor_div(offsets.lo, 2), ceil_div(offsets.hi, 2)};
}

Interval at_bytes(Interval offsets, const char* pointer) {
  return offsets.shifted(byte_address(pointer));
}

Interval written_bytes(const Target& target, const Bindings& bindings) {
  return at_bytes(to_bytes(target.footprint, target), bindings.outputs[target.buffer.index]);
}

/// Whether the bytes meet the footprint of any of the targets.
bool is_written(Interval bytes, const std::vector<Target>& targets, const Bindings& bindings) {
  return std::any_of(targets.begin(), targets.end(), [&](const Target& target) {
    return bytes.meets(written_bytes(target, bindings));
  });
}

/// All that a piece may read, at any run-time start.
Interval possible_reads(const Program& program, const Piece& piece) {
  return program.at_any_start(map::src_footprint(piece, piece.source_dtype.size()),
                              piece.shift_list);
}

Interval read_bytes(const Shift& shift) {
  return {shift.offset, shift.offset + DType(shift.kind).size()};
}

/// A piece with the addresses of one run.
struct BoundPiece {
  BoundPiece(const Piece& piece, const Target& target, const Bindings& bindings)
      : piece(&piece),
        target(&target),
        src(address_of(bindings.inputs[piece.source.index], target) + piece.src),
        dst(address_of(bindings.outputs[target.buffer.index], target) + piece.dst) {}

  BoundPiece() = default;

  /// Whether each cell is read from where it is written.
  bool stays() const {
    return src == dst && piece->shift_list == Piece::kNoShifts &&
           piece->source_dtype.size() == target->dtype.size() && map::has_equal_steps(*piece);
  }

  /// Whether the piece leaves all that it reads as it is. It either stays, or makes several copies
  /// of its source and one lands on the source itself, as in the pad of an axis of one cell.
  bool keeps_its_source() const {
    if (!piece->cell_ops.empty() || piece->shift_list != Piece::kNoShifts || src < dst)
      return false;
    std::int64_t distance = src - dst;
    for (const map::Loop& loop : piece->loops) {
      if (loop.src_step == loop.dst_step) continue;
      if (loop.src_step != 0 || distance / loop.dst_step >= loop.count) return false;
      distance %= loop.dst_step;
    }
    return distance == 0;
  }

  const Piece* piece = nullptr;
  const Target* target = nullptr;
  std::int64_t src = 0;
  std::int64_t dst = 0;
};

/// Whether `reader` reads only cells that `keeper` reads. Each of its loops must move along one of
/// the keeper's, and stay within it.
bool reads_within(const BoundPiece& reader, const BoundPiece& keeper) {
  if (keeper.piece == nullptr || reader.piece->shift_list != Piece::kNoShifts ||
      reader.target->dtype != keeper.target->dtype || !keeper.target->nests) {
    return false;
  }
  std::int64_t offset = reader.src - keeper.src;
  // Each loop at least doubles the cells, so these never go to the heap.
  detail::SmallVector<map::Loop, 64> left(reader.piece->loops.begin(), reader.piece->loops.end());
  for (map::Loop& loop : left) {
    if (loop.src_step < 0) offset += (loop.count - 1) * loop.src_step;
    loop.src_step = std::abs(loop.src_step);
  }
  if (offset < 0) return false;
  for (const map::Loop& kept : keeper.piece->loops) {
    if (kept.src_step == 0) continue;
    std::int64_t last = offset / kept.dst_step;
    offset %= kept.dst_step;
    for (map::Loop& loop : left) {
      last += (loop.count - 1) * (loop.src_step / kept.dst_step);
      loop.src_step %= kept.dst_step;
    }
    if (last >= kept.count) return false;
  }
  for (const map::Loop& loop : left) offset += (loop.count - 1) * loop.src_step;
  return offset + reader.piece->source_dtype.size() <= keeper.target->dtype.size();
}

/// Whether the piece reads only from the gaps of an output, as when they are different columns of
/// one array: modulo some stride of the output, the two then lie apart.
bool reads_gaps(const BoundPiece& reader, const Layout& output, std::int64_t output_address) {
  if (reader.piece->shift_list != Piece::kNoShifts || output.dtype == DType::kFloat4Packed ||
      reader.target->dtype == DType::kFloat4Packed) {
    return false;
  }
  for (std::size_t axis = 0; axis < output.shape.size(); ++axis) {
    if (output.shape[axis] < 2) continue;
    const std::int64_t period = std::abs(output.strides[axis]);
    const auto widen = [&](Interval& phases, std::int64_t count, std::int64_t step) {
      if (step % period != 0) (step < 0 ? phases.lo : phases.hi) += (count - 1) * step;
    };
    Interval written = Interval{0, output.dtype.size()}.shifted(output_address);
    for (std::size_t i = 0; i < output.shape.size(); ++i) {
      widen(written, output.shape[i], output.strides[i]);
    }
    Interval read = Interval{0, reader.piece->source_dtype.size()}.shifted(reader.src);
    for (const map::Loop& loop : reader.piece->loops) widen(read, loop.count, loop.src_step);
    const std::int64_t distance = floor_mod(read.lo - written.lo, period);
    if (distance >= written.size() && distance + read.size() <= period) return true;
  }
  return false;
}

/// The slow path: some input's footprint meets some output's.
class Inspection {
 public:
  Inspection(const Program& program, const Bindings& bindings)
      : program_(program), targets_(program.passes.back().targets), bindings_(bindings) {}

  Overlap result() const {
    // Of the pieces that keep their source, the largest is the one that a pad's others read.
    BoundPiece keeper;
    bool in_place = false;
    for (const Target& target : targets_) {
      for (const Piece& piece : target.pieces) {
        if (piece.source.space != Buffer::kInput) continue;
        const BoundPiece bound(piece, target, bindings_);
        const bool keeps = bound.keeps_its_source();
        in_place |= keeps || bound.stays();
        if (keeps &&
            (keeper.piece == nullptr || map::cell_count(piece) > map::cell_count(*keeper.piece))) {
          keeper = bound;
        }
      }
    }
    for (const Target& target : targets_) {
      for (const Piece& piece : target.pieces) {
        if (!starts_are_safe(piece) || !cells_are_safe(piece, target, keeper)) {
          return Overlap::kNeedsTemporary;
        }
      }
    }
    for (const Formula& formula : program_.passes.back().formulas) {
      for (const std::vector<Patch>& operand : formula.operands) {
        for (const Patch& patch : operand) {
          const Piece piece = patch.as_piece();
          if (!starts_are_safe(piece)) return Overlap::kNeedsTemporary;
          if (patch.buffer.space != Buffer::kInput || reads_nothing_written(piece)) continue;
          if (!is_rewritten_cell_by_cell(patch, formula)) return Overlap::kNeedsTemporary;
          in_place = true;
        }
      }
    }
    return in_place ? Overlap::kInPlace : Overlap::kNone;
  }

 private:
  bool starts_are_safe(const Piece& piece) const {
    if (piece.shift_list == Piece::kNoShifts) return true;
    for (const Shift& shift : program_.shift_lists[piece.shift_list]) {
      if (shift.starts.space != Buffer::kInput) continue;
      const Interval bytes = at_bytes(read_bytes(shift), bindings_.inputs[shift.starts.index]);
      if (is_written(bytes, targets_, bindings_)) return false;
    }
    return true;
  }

  bool cells_are_safe(const Piece& piece, const Target& target, const BoundPiece& keeper) const {
    if (piece.source.space != Buffer::kInput) return true;
    const BoundPiece bound(piece, target, bindings_);
    if (bound.stays() || bound.keeps_its_source() || reads_within(bound, keeper)) return true;
    return reads_nothing_written(bound);
  }

  /// For an operand of a formula, whose offsets count bytes.
  bool reads_nothing_written(const Piece& piece) const {
    static const Target of_bytes = {{Buffer::kOutput, 0}, DType::kUInt8, 0, {}, true, {}};
    return reads_nothing_written(BoundPiece(piece, of_bytes, bindings_));
  }

  /// Whether each cell of an operand's patch lies just where the formula writes that same cell.
  bool is_rewritten_cell_by_cell(const Patch& read, const Formula& formula) const {
    const auto holds_it = [&](const Patch& written) {
      std::int64_t distance = byte_address(bindings_.inputs[read.buffer.index]) + read.offset -
                              byte_address(bindings_.outputs[written.buffer.index]) -
                              written.offset;
      for (std::size_t axis = 0; axis < read.start.size(); ++axis) {
        const std::int64_t skipped = read.start[axis] - written.start[axis];
        if (skipped < 0 || skipped + read.extents[axis] > written.extents[axis] ||
            (read.extents[axis] > 1 && read.strides[axis] != written.strides[axis])) {
          return false;
        }
        distance -= skipped * written.strides[axis];
      }
      return distance == 0 && read.dtype.size() == written.dtype.size();
    };
    return read.shift_list == Piece::kNoShifts &&
           std::any_of(formula.results.begin(), formula.results.end(), [&](const auto& result) {
             return std::any_of(result.patches.begin(), result.patches.end(), [&](const Patch& p) {
               return p.buffer.space == Buffer::kOutput && holds_it(p);
             });
           });
  }

  bool reads_nothing_written(const BoundPiece& bound) const {
    const Piece& piece = *bound.piece;
    const Interval bytes = at_bytes(to_bytes(possible_reads(program_, piece), *bound.target),
                                    bindings_.inputs[piece.source.index]);
    return std::all_of(targets_.begin(), targets_.end(), [&](const Target& written) {
      const std::uint32_t output = written.buffer.index;
      return !bytes.meets(written_bytes(written, bindings_)) ||
             reads_gaps(bound, program_.outputs[output],
                        address_of(bindings_.outputs[output], written));
    });
  }

  const Program& program_;
  const std::vector<Target>& targets_;
  const Bindings& bindings_;
};

}  // namespace

OverlapCheck::OverlapCheck(const Program& program)
    : program_(program), reads_(program.inputs.size()) {
  const auto note = [&](Buffer buffer, Interval bytes) {
    if (buffer.space == Buffer::kInput) reads_[buffer.index] = reads_[buffer.index].hull(bytes);
  };
  const auto note_starts = [&](std::int32_t shift_list) {
    if (shift_list == Piece::kNoShifts) return;
    for (const Shift& shift : program.shift_lists[shift_list]) note(shift.starts, read_bytes(shift));
  };
  for (const Target& target : program.passes.back().targets) {
    for (const Piece& piece : target.pieces) {
      note(piece.source, to_bytes(possible_reads(program, piece), target));
      note_starts(piece.shift_list);
    }
  }
  for (const Formula& formula : program.passes.back().formulas) {
    for (const std::vector<Patch>& operand : formula.operands) {
      for (const Patch& patch : operand) {
        note(patch.buffer, possible_reads(program, patch.as_piece()));
        note_starts(patch.shift_list);
      }
    }
  }
}

Overlap OverlapCheck::operator()(const Bindings& bindings) const {
  const std::vector<Target>& targets = program_.passes.back().targets;
  Interval hull;
  for (const Target& target : targets) hull = hull.hull(written_bytes(target, bindings));
  for (std::size_t i = 0; i < reads_.size(); ++i) {
    // An input may well lie between two outputs.
    const Interval bytes = at_bytes(reads_[i], bindings.inputs[i]);
    if (bytes.meets(hull) && is_written(bytes, targets, bindings)) {
      return Inspection(program_, bindings).result();
    }
  }
  return Overlap::kNone;
}

}  // namespace restride::plan

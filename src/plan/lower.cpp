#include "plan/lower.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/layout.h"
#include "map/strides.h"

namespace restride::plan {
namespace {

/// Where a source's offset 0 is.
struct Location {
  Buffer buffer = {};
  std::int64_t offset = 0;
  std::int32_t shift_list = Piece::kNoShifts;
};

bool is_even(std::int64_t number) { return number % 2 == 0; }

/// The temporary that a result copies byte for byte, which can then be written in its place; or
/// null.
const map::Temporary* whole_temporary(const map::Map& result, const Layout& layout) {
  if (result.pieces.size() != 1) return nullptr;
  const map::Piece& piece = result.pieces[0];
  const auto* temporary = std::get_if<map::Temporary>(&piece.source->content);
  if (temporary == nullptr || !piece.cell_ops.empty() || piece.src != 0 || layout.odd_start ||
      cell_count(temporary->map.shape) != cell_count(layout.shape)) {
    return nullptr;
  }
  // No two cells of an output share a byte, so the same walk visits every cell of the temporary.
  return static_cast<const map::Walk&>(piece) == map::view_map(piece.source, layout).pieces[0]
             ? temporary
             : nullptr;
}

class Lowering {
 public:
  Lowering(std::string_view op, Span<const map::Source*> inputs) : op_(op), inputs_(inputs) {
    program_.inputs.reserve(inputs.size());
    for (const map::Source* input : inputs) {
      program_.inputs.push_back(std::get<map::Input>(input->content).layout);
    }
  }

  Program finish(Span<const map::Map*> results, std::vector<Layout> layouts) && {
    Pass last;
    last.targets.reserve(results.size());
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      const Location output = {{Buffer::kOutput, i}};
      const map::Temporary* temporary = whole_temporary(*results[i], layouts[i]);
      last.targets.push_back(temporary != nullptr ? make_target(*temporary, output)
                                                  : make_target(*results[i], layouts[i], output));
    }
    program_.passes.push_back(std::move(last));
    program_.outputs = std::move(layouts);
    return std::move(program_);
  }

 private:
  Target make_target(const map::Map& map, const Layout& layout, Location location) {
    const bool c_order = is_c_order(layout);
    Target target = {.buffer = location.buffer,
                     .dtype = map.dtype,
                     .cells = cell_count(map.shape),
                     .footprint = footprint(layout).shifted(location.offset),
                     .nests = c_order || strides_nest(layout),
                     .pieces = {}};
    const std::vector<map::Piece> restrided =
        c_order ? std::vector<map::Piece>() : map::with_dst_strides(map, layout.strides);
    const std::int64_t scale = c_order ? map.dtype.size() : 1;

    target.pieces.reserve(map.pieces.size());
    for (const map::Piece& piece : c_order ? map.pieces : restrided) {
      const Location source = locate(piece.source);
      Piece& lowered = target.pieces.emplace_back(
          Piece{piece, source.buffer, piece.source->dtype, piece.cell_ops, source.shift_list});
      lowered.src += source.offset;
      lowered.dst = lowered.dst * scale + location.offset + layout.odd_start;
      for (map::Loop& loop : lowered.loops) loop.dst_step *= scale;
      if (source.buffer.space != Buffer::kConstants) {
        count(program_.bytes_read, bytes_of(lowered.source_dtype, map::cell_count(piece)));
      }
    }
    count(program_.bytes_written, bytes_of(map.dtype, target.cells));
    map::rejoin(target.pieces, [](const Piece& a, const Piece& b) {
      return a.source == b.source && a.cell_ops == b.cell_ops && a.shift_list == b.shift_list &&
             a.source_dtype == b.source_dtype;
    });
    if (target.dtype == DType::kFloat4Packed) pair_up(target);
    return target;
  }

  Target make_target(const map::Temporary& temporary, Location location) {
    Target target =
        make_target(temporary.map, Layout(temporary.map.dtype, temporary.map.shape), location);
    target.sum_dtype = temporary.sum_dtype;
    for (const map::Addend& addend : temporary.addends) {
      target.addends.push_back(make_addend(addend, temporary.map.dtype.size(), location.offset));
    }
    return target;
  }

  Addend make_addend(const map::Addend& addend, std::int64_t cell_size, std::int64_t offset) {
    const Location source = locate(addend.source);
    Addend lowered = {{addend, source.buffer, addend.source->dtype, addend.cell_ops},
                      addend.repeats};
    lowered.src += source.offset;
    lowered.dst = lowered.dst * cell_size + offset;
    for (map::Loop& loop : lowered.loops) loop.dst_step *= cell_size;
    if (!addend.dst_shifts.empty())
      lowered.dst_shift_list = add_shifts(addend.dst_shifts, cell_size);

    const std::int64_t cells = map::cell_count(addend);
    const std::int64_t times = map::cell_count({0, 0, addend.repeats});
    count(program_.bytes_read, bytes_of(lowered.source_dtype, cells * times));
    if (addend.signs) {
      const Location signs = locate(addend.signs);
      lowered.signs = {signs.buffer, signs.offset, addend.signs->dtype};
      count(program_.bytes_read, bytes_of(addend.signs->dtype, cells));
    }
    return lowered;
  }

  static void count(std::int64_t& total, std::int64_t bytes) { total = size_sum(total, bytes); }

  Location locate(const map::SourcePtr& source) {
    if (std::holds_alternative<map::Input>(source->content)) {
      return {{Buffer::kInput, input_index(source.get())}};
    }
    if (const auto known = located_.find(source); known != located_.end()) return known->second;
    Location location;
    if (const auto* constant = std::get_if<Constant>(&source->content)) {
      location = add_constant(*constant, source->dtype);
    } else if (const auto* temporary = std::get_if<map::Temporary>(&source->content)) {
      location = add_temporary(*temporary, source->depth);
    } else {
      location = add_shifted(std::get<map::Shifted>(source->content));
    }
    return located_[source] = location;
  }

  std::uint32_t input_index(const map::Source* source) {
    // Pieces mostly come in the order of their inputs, which spares the table.
    for (const std::size_t guess : {last_input_, last_input_ + 1, std::size_t{0}}) {
      if (guess < inputs_.size() && inputs_[guess] == source) return last_input_ = guess;
    }
    if (input_indexes_.empty()) {
      for (std::size_t i = 0; i < inputs_.size(); ++i) input_indexes_.emplace(inputs_[i], i);
    }
    const auto found = input_indexes_.find(source);
    if (found == input_indexes_.end()) {
      fail(ErrorKind::kValue, op_, "an output reads the placeholder ",
           std::get<map::Input>(source->content).layout, ", but that is not among the inputs");
    }
    return last_input_ = found->second;
  }

  Location add_constant(const Constant& cell, DType dtype) {
    std::vector<unsigned char>& pool = program_.constants;
    const std::int64_t offset = std::ssize(pool);
    pool.resize(offset + round_up(std::ssize(cell), 16));
    std::copy(cell.begin(), cell.end(), pool.begin() + offset);
    return {{Buffer::kConstants, 0}, offset * units_per_byte(dtype)};
  }

  Location add_temporary(const map::Temporary& temporary, int depth) {
    const map::Map& map = temporary.map;
    const Location location = {{Buffer::kWorkspace, 0},
                               program_.workspace_bytes * units_per_byte(map.dtype)};
    count(program_.workspace_bytes,
          round_up(bytes_of(map.dtype, cell_count(map.shape)), kWorkspaceAlignment));
    if (program_.workspace_bytes > kMaxBytes) {
      fail(ErrorKind::kValue, op_, "the workspace is too large: the limit is 2^56 bytes");
    }
    Target target = make_target(temporary, location);
    if (std::ssize(program_.passes) < depth) program_.passes.resize(depth);
    program_.passes[depth - 1].targets.push_back(std::move(target));
    return location;
  }

  Location add_shifted(const map::Shifted& shifted) {
    Location location = locate(shifted.base);
    location.shift_list = add_shifts(shifted.shifts, 1);
    return location;
  }

  /// Returns their index in Program::shift_lists.
  std::int32_t add_shifts(const std::vector<map::Shift>& given, std::int64_t scale) {
    std::vector<Shift> shifts;
    for (const map::Shift& shift : given) {
      const Location starts = locate(shift.starts);
      shifts.push_back({starts.buffer, shift.starts->dtype.kind(),
                        starts.offset + shift.starts_offset, shift.extent, shift.max_start,
                        shift.stride * scale});
    }
    program_.shift_lists.push_back(std::move(shifts));
    return static_cast<std::int32_t>(program_.shift_lists.size() - 1);
  }

  /// Whether a piece of packed fp4 moves whole bytes, whatever its run-time starts are.
  bool moves_pairs(const Piece& piece) const {
    if (piece.loops.empty() || !is_even(piece.dst) || !is_even(piece.src)) return false;
    const map::Loop& inner = piece.loops.back();
    const bool contiguous = inner.src_step == 1 || piece.source.space == Buffer::kConstants;
    const auto even_loop = [](const map::Loop& loop) {
      return is_even(loop.dst_step) && is_even(loop.src_step);
    };
    const auto even_shift = [](const Shift& shift) { return is_even(shift.stride); };
    return contiguous && inner.dst_step == 1 && is_even(inner.count) &&
           std::all_of(piece.loops.begin(), &inner, even_loop) &&
           (piece.shift_list == Piece::kNoShifts ||
            std::all_of(program_.shift_lists[piece.shift_list].begin(),
                        program_.shift_lists[piece.shift_list].end(), even_shift));
  }

  /// Turns a target of packed fp4 into one of bytes, if all its pieces allow that.
  void pair_up(Target& target) {
    const auto whole = [&](const Piece& piece) { return moves_pairs(piece); };
    if (!std::all_of(target.pieces.begin(), target.pieces.end(), whole)) return;
    target.dtype = DType::kFloat4Pair;
    target.cells /= 2;
    target.footprint = {target.footprint.lo / 2, target.footprint.hi / 2};
    for (Piece& piece : target.pieces) {
      piece.source_dtype = DType::kFloat4Pair;
      piece.dst /= 2;
      piece.src /= 2;
      for (map::Loop& loop : piece.loops) {
        loop = &loop == &piece.loops.back()
                   ? map::Loop{loop.count / 2, 1, loop.src_step}
                   : map::Loop{loop.count, loop.dst_step / 2, loop.src_step / 2};
      }
      map::tidy(piece);
      CellOps cell_ops;
      for (const CellOp cell_op : piece.cell_ops)
        cell_ops.push({cell_op.action, DType::kFloat4Pair});
      piece.cell_ops = cell_ops;
      if (piece.shift_list == Piece::kNoShifts) continue;
      std::vector<Shift> shifts = program_.shift_lists[piece.shift_list];
      for (Shift& shift : shifts) shift.stride /= 2;
      piece.shift_list = static_cast<std::int32_t>(program_.shift_lists.size());
      program_.shift_lists.push_back(std::move(shifts));
    }
  }

  std::string_view op_;
  Span<const map::Source*> inputs_;
  Program program_;
  std::size_t last_input_ = 0;
  std::unordered_map<const map::Source*, std::size_t> input_indexes_;
  std::unordered_map<map::SourcePtr, Location> located_;
};

}  // namespace

Program lower(std::string_view op, Span<const map::Source*> inputs, Span<const map::Map*> results,
              std::vector<Layout> layouts) {
  return Lowering(op, inputs).finish(results, std::move(layouts));
}

}  // namespace restride::plan

#include "cpu/formula/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <tuple>

#include "core/layout.h"
#include "cpu/formula/regions.h"
#include "cpu/kernel_set.h"
#include "cpu/select/moves.h"
#include "cpu/tuning.h"
#include "runtime/scratch.h"

namespace restride::cpu {
namespace {

using Accesses = std::span<const Access>;

/// The accesses of each array. An array between two sections has none, nor has a result in a region
/// where nobody wants it.
std::vector<Accesses> accesses_by_array(const Region& region, const Sections& sections) {
  std::vector<Accesses> lists(sections.arrays.size());
  for (const Access& access : region.accesses) {
    Accesses& list = lists[access.array];
    list = {list.empty() ? &access : list.data(), list.size() + 1};
  }
  return lists;
}

bool can_be_splat(const Sections::Array& array) {
  return !array.needs_scratch && array.dtype != DType::kBool && !is_half(array.dtype.kind());
}

/// The widest cell that any array or any move has.
std::int64_t widest_cell_bytes(const plan::Formula& formula, const Sections& sections) {
  std::int64_t widest = 1;
  const auto note = [&](const std::vector<plan::Patch>& patches) {
    for (const plan::Patch& patch : patches) {
      widest = std::max(widest, patch.dtype.size());
      for (const CellOp op : patch.cell_ops) widest = std::max(widest, DType(op.result).size());
    }
  };
  for (const std::vector<plan::Patch>& operand : formula.operands) note(operand);
  for (const plan::Formula::Result& result : formula.results) note(result.patches);
  for (const Sections::Array& array : sections.arrays)
    widest = std::max(widest, array.dtype.size());
  return widest;
}

/// The cells of a block whose arrays in scratch memory stay in the L1 cache, as far as can be told
/// before its rows are chosen.
std::int64_t cells_that_fit(const Region& region, const Sections& sections) {
  const std::vector<Accesses> lists = accesses_by_array(region, sections);
  std::int64_t bytes = 1;
  for (std::size_t array = 0; array < lists.size() && !region.extents.empty(); ++array) {
    const Accesses own = lists[array];
    const std::int64_t cell_bytes = sections.arrays[array].dtype.size();
    const bool may_stay = own.size() == 1 && !sections.arrays[array].needs_scratch &&
                          own[0].patch->cell_ops.empty() && own[0].patch->gather == nullptr &&
                          (own[0].strides.back() == 0 || own[0].strides.back() == cell_bytes);
    if (!may_stay) bytes += cell_bytes;
  }
  return kFormulaScratchBytes / bytes;
}

/// The extents of a region's blocks.
Dims block_extents(const Region& region, std::int64_t most_cells) {
  const std::size_t rank = region.extents.size();
  Dims block(rank, 1);
  for (std::size_t axis = region.first_shared_axis; axis < rank; ++axis) {
    block[axis] = region.extents[axis];
  }
  // An array that is dense along another axis than the last needs enough of that one to use up its
  // cache lines, as in a transpose.
  for (const Access& access : region.accesses) {
    for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
      const std::int64_t stride = std::abs(access.strides[axis]);
      if (stride == 0 || stride >= kCacheLineBytes || stride >= std::abs(access.strides.back()))
        continue;
      const std::int64_t wanted =
          std::min({region.extents[axis], 2 * kCacheLineBytes / stride, kMaxFormulaTileRows});
      if (wanted > block[axis] && cell_count(block) / block[axis] * wanted * 8 <= most_cells) {
        block[axis] = wanted;
      }
    }
  }
  for (std::size_t axis = rank; axis-- > 0;) {
    const std::int64_t extent = region.extents[axis];
    const std::int64_t room = most_cells / (cell_count(block) / block[axis]);
    block[axis] = ceil_div(extent, ceil_div(extent, room));
    if (block[axis] == extent) continue;
    // Rows of whole strips compute no cell twice.
    const std::int64_t strip = machine_for(kMaxStripBytes).strip_bytes;
    if (axis + 1 == rank && round_up(block[axis], strip) <= std::min(room, extent)) {
      block[axis] = round_up(block[axis], strip);
    }
    break;
  }
  return block;
}

/// Adds the group of a region whose extents are multiples of the block's.
class GroupBuilder {
 public:
  GroupBuilder(FormulaSchedule& schedule, const plan::Program& program, const Region& region,
               const Dims& block)
      : schedule_(schedule),
        sections_(schedule.sections),
        program_(program),
        region_(region),
        block_(block),
        accesses_(accesses_by_array(region, schedule.sections)) {
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
      if (block[axis] > 1) block_axes_.push_back(static_cast<std::int64_t>(axis));
      if (block[axis] < region.extents[axis]) loop_axes_.push_back(static_cast<std::int64_t>(axis));
    }
  }

  void add() && {
    std::vector<std::int64_t>& numbers = schedule_.moves.numbers;
    group_.counts = {next_index(numbers), next_index(loop_axes_)};
    for (const std::int64_t axis : loop_axes_) {
      numbers.push_back(region_.extents[axis] / block_[axis]);
      group_.blocks *= numbers.back();
    }
    choose_rows();
    place_arrays();
    choose_codes();
    group_.setup = add_transfers([&](Accesses own) { return !own[0].is_written && is_fixed(own); });
    group_.loads =
        add_transfers([&](Accesses own) { return !own[0].is_written && !is_fixed(own); });
    for (const Section& section : sections_.list)
      group_.conversions.push_back(add_conversion(section));
    group_.stores = add_transfers([](Accesses own) { return own[0].is_written; });
    group_.first_cost = schedule_.groups.empty() ? 0 : schedule_.cost();
    group_.block_cost = block_cost();
    schedule_.groups.push_back(std::move(group_));
  }

 private:
  enum class Form { kDense, kSplat, kScattered };

  /// How the array lies in memory, in rows that span the block's axes from `outer` on.
  Form form_of(std::size_t array, std::size_t outer) const {
    const Accesses own = accesses_[array];
    if (own.size() != 1 || own[0].extents != region_.extents) return Form::kScattered;
    bool is_dense = true;
    bool is_splat = !own[0].is_written && can_be_splat(sections_.arrays[array]);
    std::int64_t bytes = sections_.arrays[array].dtype.size();
    for (std::size_t i = block_axes_.size(); i-- > outer;) {
      is_dense &= own[0].strides[block_axes_[i]] == bytes;
      is_splat &= own[0].strides[block_axes_[i]] == 0;
      bytes *= block_[block_axes_[i]];
    }
    return is_splat ? Form::kSplat : is_dense ? Form::kDense : Form::kScattered;
  }

  bool is_used_in_place(std::size_t array, std::size_t outer) const {
    return form_of(array, outer) != Form::kScattered && !sections_.arrays[array].needs_scratch &&
           accesses_[array][0].patch->cell_ops.empty() &&
           accesses_[array][0].patch->gather == nullptr;
  }

  /// Whether all blocks read the same cells.
  bool is_fixed(Accesses own) const {
    return std::all_of(own.begin(), own.end(), [&](const Access& access) {
      return std::all_of(loop_axes_.begin(), loop_axes_.end(),
                         [&](std::int64_t axis) { return access.strides[axis] == 0; });
    });
  }

  /// In cycles, roughly. Short rows let more arrays stay where they are, but waste part of a strip.
  std::int64_t estimate(std::size_t outer) const {
    const std::int64_t cells = cell_count(block_);
    std::int64_t rows = 1;
    for (std::size_t i = 0; i < outer; ++i) rows *= block_[block_axes_[i]];
    std::int64_t cycles = 0;
    for (const Section& section : sections_.list) {
      if (section.kind != Section::kSweep) continue;
      const std::int64_t strips = ceil_div(cells / rows, strip_cells(section, cells / rows));
      const std::int64_t commands = std::ssize(section.lines) + 3;
      cycles +=
          rows * (strips * commands * kCyclesPerCommand + 10 + 2 * std::ssize(section.arrays));
    }
    for (std::size_t array = 0; array < accesses_.size(); ++array) {
      if (accesses_[array].empty() || is_used_in_place(array, outer)) continue;
      const std::int64_t copied = form_of(array, outer) == Form::kSplat ? rows : cells;
      const std::int64_t once =
          kCyclesPerMove + copied * sections_.arrays[array].dtype.size() / kCopiedBytesPerCycle;
      cycles += is_fixed(accesses_[array]) ? once / group_.blocks : once;
    }
    return cycles;
  }

  void choose_rows() {
    std::int64_t least = estimate(0);
    for (std::size_t outer = 1; outer <= 2 && outer < block_axes_.size(); ++outer) {
      const std::int64_t cycles = estimate(outer);
      if (cycles < least) outer_ = outer;
      least = std::min(least, cycles);
    }
    if (outer_ == 2) group_.planes = block_[block_axes_[0]];
    if (outer_ > 0) group_.rows = block_[block_axes_[outer_ - 1]];
    group_.row_cells = cell_count(block_) / (group_.planes * group_.rows);
  }

  Base base_of(const Access& access) {
    std::vector<std::int64_t>& numbers = schedule_.moves.numbers;
    Dims steps;
    for (const std::int64_t axis : loop_axes_) steps.push_back(access.strides[axis] * block_[axis]);
    // The kernels that read or write several parts at once need equal steps to have equal indexes.
    const auto own = numbers.begin() + group_.counts.first + group_.counts.count;
    const auto known = std::search(own, numbers.end(), steps.begin(), steps.end());
    const auto index = static_cast<std::uint32_t>(known - numbers.begin());
    if (known == numbers.end()) numbers.insert(numbers.end(), steps.begin(), steps.end());
    return {access.patch->buffer, access.patch->shift_list, index};
  }

  /// The strides of an array that is in scratch memory.
  Dims scratch_strides(std::size_t array) const {
    Dims extents = block_;
    if (is_splat_[array]) {
      for (std::size_t i = 0; i < block_axes_.size(); ++i) {
        if (i >= outer_ || accesses_[array][0].strides[block_axes_[i]] == 0)
          extents[block_axes_[i]] = 1;
      }
    }
    Dims strides = dense_strides(extents, sections_.arrays[array].dtype.size());
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (extents[axis] == 1) strides[axis] = 0;
    }
    return strides;
  }

  /// An odd number of lines makes equal arrays fall in different cache sets. The gap also keeps
  /// NumPy's loops from taking two arrays for overlapping ones.
  std::int64_t take_scratch(std::int64_t bytes) {
    const std::int64_t offset = scratch_bytes_;
    scratch_bytes_ += round_up(bytes + 1, kCacheLineBytes) | kCacheLineBytes;
    return offset;
  }

  void place_arrays() {
    for (std::size_t array = 0; array < accesses_.size(); ++array) {
      is_splat_.push_back(form_of(array, outer_) == Form::kSplat);
      const std::int64_t cell_bytes = sections_.arrays[array].dtype.size();
      ArrayPlace& where = group_.arrays.emplace_back();
      Dims strides;
      if (is_used_in_place(array, outer_)) {
        const Access& access = accesses_[array][0];
        where.place = {base_of(access), access.offset};
        if (access.is_written) where.staging = take_scratch(group_.cells() * cell_bytes);
        strides = access.strides;
      } else {
        strides = scratch_strides(array);
        std::int64_t bytes = cell_bytes;
        for (const std::int64_t axis : block_axes_) bytes += (block_[axis] - 1) * strides[axis];
        where.place.offset = take_scratch(bytes);
      }
      if (outer_ == 2) where.plane_step = strides[block_axes_[0]];
      if (outer_ > 0) where.row_step = strides[block_axes_[outer_ - 1]];
    }
    schedule_.moves.scratch_bytes = std::max(schedule_.moves.scratch_bytes, scratch_bytes_);
  }

  /// Whether an earlier array that is fetched ahead has nearly the same cache lines.
  bool follows_another(std::size_t array, const std::vector<Reach>& reaches) const {
    const Place& own = group_.arrays[array].place;
    for (std::size_t other = 0; other < reaches.size(); ++other) {
      const Place& place = group_.arrays[other].place;
      if (reaches[other] == Reach::kFetched && place.base == own.base &&
          std::abs(place.offset - own.offset) <= 2 * kCacheLineBytes) {
        return true;
      }
    }
    return false;
  }

  bool can_stream(std::size_t array) const {
    const DType dtype = sections_.arrays[array].dtype;
    const auto uses_it = [&](const Section& section) {
      return std::binary_search(section.arrays.begin(), section.arrays.end(), array);
    };
    return group_.aligned && dtype != DType::kBool && !is_half(dtype.kind()) &&
           std::count_if(sections_.list.begin(), sections_.list.end(), uses_it) == 1;
  }

  void choose_codes() {
    for (std::size_t array = 0; array < accesses_.size() && !group_.aligned; ++array) {
      if (group_.arrays[array].staging &&
          group_.row_cells * sections_.arrays[array].dtype.size() >= kMinAlignedFormulaRowBytes) {
        group_.aligned = array;
      }
    }
    group_.cached = group_.streamed = code_for(false, false);
    if (schedule_.is_large) group_.streamed = code_for(true, false);
    if (schedule_.watched != 0) group_.checking = code_for(false, true);
  }

  const MachineCode* code_for(bool streams, bool checks) {
    std::vector<Reach> reaches;
    for (std::size_t array = 0; array < accesses_.size(); ++array) {
      const ArrayPlace& where = group_.arrays[array];
      if (is_splat_[array]) {
        reaches.push_back(Reach::kSplat);
      } else if (where.staging && streams && can_stream(array)) {
        reaches.push_back(Reach::kStreamed);
      } else {
        const bool is_far = !checks && schedule_.is_large && !where.place.base.is_scratch &&
                            !is_fixed(accesses_[array]) && !follows_another(array, reaches);
        reaches.push_back(is_far ? Reach::kFetched : Reach::kRow);
      }
    }
    // Strips are powers of two, so rows of about the same length can share their code.
    const auto row_cells =
        std::bit_floor<std::uint64_t>(std::min(group_.row_cells, kMaxStripBytes));
    const CodeVariant variant = {std::move(reaches), static_cast<std::int64_t>(row_cells), checks};
    const MachineCode& code =
        schedule_.codes.try_emplace(variant, *schedule_.formula, sections_, variant).first->second;
    schedule_.strips = std::max(schedule_.strips, code.strips());
    return &code;
  }

  /// The copy between an access and the array in scratch memory.
  Part part_of(const Access& access) {
    const plan::Patch& patch = *access.patch;
    const DType dtype = sections_.arrays[access.array].dtype;
    const Dims strides = scratch_strides(access.array);
    plan::Piece piece = {{group_.arrays[access.array].place.offset, access.offset, {}},
                         patch.buffer,
                         access.is_written ? dtype : patch.dtype,
                         patch.cell_ops};
    for (const std::int64_t axis : block_axes_) {
      if (strides[axis] == 0) continue;
      piece.dst += access.start[axis] * strides[axis];
      piece.loops.push_back(
          {std::min(access.extents[axis], block_[axis]), strides[axis], access.strides[axis]});
    }
    if (access.is_written) {
      std::swap(piece.dst, piece.src);
      for (map::Loop& loop : piece.loops) std::swap(loop.dst_step, loop.src_step);
    }
    map::tidy(piece);
    Part part =
        make_part(schedule_.moves, piece, kScratch, access.is_written ? patch.dtype : dtype, 0);
    part.from = base_of(access);
    part.gather = patch.gather;
    if (access.is_written) std::swap(part.from, part.to);
    return part;
  }

  Entries add_moves_of(Parts parts) {
    const auto order = [](const Part& part) {
      return std::tuple(part.to.buffer.space, part.to.buffer.index, part.to.steps, part.dst);
    };
    std::sort(parts.begin(), parts.end(),
              [&](const Part& a, const Part& b) { return order(a) < order(b); });
    const Base& from = parts[0].from;
    const bool fetches =
        schedule_.is_large && !from.is_scratch && parts[0].gather == nullptr && !loop_axes_.empty();
    const BlockOptions options = {
        .constants = program_.constants,
        .next_src = fetches ? schedule_.moves.numbers[from.steps + loop_axes_.size() - 1] : 0,
        .first_free_scratch = scratch_bytes_,
        .repetitions = group_.blocks};
    return add_moves(schedule_.moves, parts, options);
  }

  /// The moves of those arrays in scratch memory that `is_wanted(accesses)`.
  template <class IsWanted>
  Entries add_transfers(IsWanted is_wanted) {
    const std::uint32_t first = next_index(schedule_.moves.moves);
    std::vector<Part> parts;
    for (std::size_t array = 0; array < accesses_.size(); ++array) {
      const Accesses own = accesses_[array];
      if (own.empty() || !group_.arrays[array].place.base.is_scratch || !is_wanted(own)) continue;
      for (const Access& access : own) {
        Part part = part_of(access);
        // Results that interleave are moved together, as far as the scratch memory allows.
        if (!parts.empty() && (part.to != parts[0].to ||
                               weight_of(parts, 0) + weight_of({&part, 1}, 0) > 2 * kBlockBytes)) {
          flush(parts);
        }
        parts.push_back(std::move(part));
      }
      if (!own[0].is_written) flush(parts);
    }
    flush(parts);
    return {first, next_index(schedule_.moves.moves) - first};
  }

  void flush(std::vector<Part>& parts) {
    if (!parts.empty()) add_moves_of(parts);
    parts.clear();
  }

  Entries add_conversion(const Section& section) {
    if (section.kind != Section::kConversion) return {};
    const Instruction& instruction = schedule_.formula->instructions[section.lines[0]];
    const std::size_t from = sections_.array_of[instruction.argument_lines[0]];
    const std::size_t to = sections_.array_of[section.lines[0]];
    const DType from_dtype = sections_.arrays[from].dtype;
    const DType to_dtype = sections_.arrays[to].dtype;
    plan::Piece piece = {{group_.arrays[to].place.offset,
                          group_.arrays[from].place.offset,
                          {{group_.cells(), to_dtype.size(), from_dtype.size()}}},
                         {},
                         from_dtype,
                         {}};
    const Op op = instruction.computation.op;
    piece.cell_ops.push({op == Op::kNeg   ? CellOp::kNeg
                         : op == Op::kAbs ? CellOp::kAbs
                                          : CellOp::kCast,
                         instruction.result});
    map::tidy(piece);
    Part part = make_part(schedule_.moves, piece, kScratch, to_dtype, 0);
    part.from = kScratch;
    return add_moves_of({&part, 1});
  }

  std::int64_t block_cost() const {
    std::int64_t per_cell = 0;
    for (const Section& section : sections_.list) {
      for (const std::uint16_t line : section.lines) {
        const Instruction& instruction = schedule_.formula->instructions[line];
        per_cell += cost_of(instruction.computation.op) *
                    std::max(section.cell_bytes, DType(instruction.result).size());
      }
    }
    std::int64_t cost = 4 * kCallCost;
    for (std::size_t array = 0; array < accesses_.size(); ++array) {
      if (accesses_[array].empty() || is_splat_[array]) continue;
      const std::int64_t stride =
          block_axes_.empty() ? 0 : accesses_[array][0].strides[block_axes_.back()];
      per_cell +=
          std::clamp(std::abs(stride), sections_.arrays[array].dtype.size(), kCacheLineBytes);
    }
    return cost + group_.cells() * per_cell / 2;
  }

  FormulaSchedule& schedule_;
  const Sections& sections_;
  const plan::Program& program_;
  const Region& region_;
  const Dims& block_;
  std::vector<Accesses> accesses_;
  /// The axes on which a block has several cells, and those on which there are several blocks.
  Dims block_axes_;
  Dims loop_axes_;
  /// How many of the block's axes lie outside its rows.
  std::size_t outer_ = 0;
  std::vector<bool> is_splat_;
  std::int64_t scratch_bytes_ = 0;
  FormulaGroup group_;
};

/// The shorter blocks at the ends of the axes from `axis` on get groups of their own.
void add_groups(FormulaSchedule& schedule, const plan::Program& program, const Region& region,
                Dims block, std::size_t axis) {
  while (axis < block.size() && region.extents[axis] % block[axis] == 0) ++axis;
  if (axis == block.size()) return GroupBuilder(schedule, program, region, block).add();
  const std::int64_t extent = region.extents[axis];
  const std::int64_t even = extent - extent % block[axis];
  add_groups(schedule, program, narrowed(region, axis, {0, even}), block, axis + 1);
  block[axis] = extent - even;
  add_groups(schedule, program, narrowed(region, axis, {even, extent}), block, axis + 1);
}

}  // namespace

FormulaSchedule::FormulaSchedule(const plan::Program& program, const plan::Formula& formula,
                                 const StoreOptions& stores)
    : formula(&formula),
      sections(formula),
      is_large(stores.ways.size() > 1 || stores.ways[0] != Stores::kCached) {
  for (const Instruction& instruction : formula.instructions) {
    watched |= instruction.computation.watched;
  }
  moves.families.resize(1);
  // What the arrays and their moves need of the scratch memory is known only once they are placed.
  // A formula with very many tries again with smaller blocks.
  for (std::int64_t most = kFormulaArrayBytes / widest_cell_bytes(formula, sections);; most /= 2) {
    const std::int64_t least = std::min(most, kMinFormulaBlockCells);
    for (const Region& region :
         regions_of(formula, sections, std::min(least, kUncutFormulaCells))) {
      const std::int64_t cells = std::clamp(cells_that_fit(region, sections), least, most);
      add_groups(*this, program, region, block_extents(region, cells), 0);
    }
    strips_offset = round_up(moves.scratch_bytes, kCacheLineBytes);
    if (strips_offset + strips * kMaxStripBytes <= runtime::kScratchBytes) break;
    groups.clear();
    moves.scratch_bytes = 0;
  }
}

}  // namespace restride::cpu

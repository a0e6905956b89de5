#include "plan/formulas.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/layout.h"

namespace restride::plan {
namespace {

/// Results this near to each other share cache lines, as the channels of pixels do.
constexpr std::int64_t kInterleavedBytes = 64;

std::uint64_t hash_of(std::initializer_list<std::int64_t> words) {
  std::uint64_t hash = 0;
  for (const std::int64_t word : words)
    hash = (std::rotl(hash, 23) + word + 1) * 0x9e3779b97f4a7c15;
  return hash;
}

std::int64_t number_of(const void* address) { return reinterpret_cast<std::intptr_t>(address); }

Patch lowered(const map::Patch& patch, Location location, DType dtype, const CellOps& cell_ops) {
  return {patch.start,
          patch.extents,
          patch.strides,
          location.buffer,
          location.offset + patch.offset,
          dtype,
          cell_ops,
          location.shift_list,
          location.gather};
}

/// The cells of the patch, with those that a stride of 0 repeats counted once.
std::int64_t distinct_cells(const map::Patch& patch) {
  std::int64_t cells = 1;
  for (std::size_t axis = 0; axis < patch.extents.size(); ++axis) {
    if (patch.strides[axis] != 0) cells *= patch.extents[axis];
  }
  return cells;
}

}  // namespace

/// Some formulas of one pass and one shape, as one with several results.
class Formulas::Merged {
 public:
  explicit Merged(const Entry& first) : pass(first.pass), shape_(first.shape) {}

  /// What two formulas must have in common to gain by a merge, as hashes.
  static std::vector<std::uint64_t> ties_of(const Entry& entry) {
    std::vector<std::uint64_t> ties;
    const std::int64_t cells = cell_count(entry.shape);
    for (std::size_t i = 0; i < entry.formula().operands.size(); ++i) {
      std::int64_t distinct = 0;
      for (const map::Patch& patch : entry.patches[i]) distinct += distinct_cells(patch);
      if (2 * distinct < cells) continue;
      const map::Piece& first = entry.formula().operands[i]->pieces[0];
      ties.push_back(hash_of({entry.pass, cells, number_of(first.source.get()), first.src}));
    }
    const map::Patch& patch = entry.patches.back()[0];
    const Writing& writing = entry.writings[patch.piece];
    if (!patch.strides.empty() && std::abs(patch.strides.back()) > writing.dtype.size()) {
      ties.push_back(hash_of({entry.pass, cells, number_of(writing.temporary.get()), writing.output,
                              patch.offset / kInterleavedBytes}));
    }
    return ties;
  }

  bool add(const Entry& entry) {
    if (entry.pass != pass || entry.shape != shape_) return false;
    map::Formula formula = formula_;
    const std::uint16_t line = append(formula, entry.formula());
    if (formula.instructions.size() > kMaxInstructions) return false;
    if (!members_.empty()) {
      Dims shape = shape_;
      std::vector<map::Patches> lists =
          patches_of_operands(formula, shape).value_or(std::vector<map::Patches>());
      if (lists.empty() || shape != shape_) return false;
      for (const Member& member : members_) lists.push_back(member.entry->patches.back());
      lists.push_back(entry.patches.back());
      if (!have_few_regions(lists)) return false;
    }
    formula_ = std::move(formula);
    members_.push_back({&entry, line});
    return true;
  }

  void add_to(Program& program, const Locate& locate) const {
    Formula& formula =
        program.passes[pass].formulas.emplace_back(Formula{shape_, {}, formula_.instructions, {}});
    for (const std::shared_ptr<const map::Map>& operand : formula_.operands) {
      std::vector<Patch>& patches = formula.operands.emplace_back();
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): add() has seen that there are patches.
      const map::Patches cut = map::patches_of(operand->pieces, shape_).value();
      for (const map::Patch& patch : cut) {
        const map::Piece& piece = operand->pieces[patch.piece];
        patches.push_back(
            lowered(patch, locate(piece.source), piece.source->dtype, piece.cell_ops));
        if (patches.back().buffer.space == Buffer::kConstants) continue;
        program.bytes_read =
            size_sum(program.bytes_read, distinct_cells(patch) * piece.source->dtype.size());
      }
    }
    for (const auto& [entry, line] : members_) {
      auto result = std::find_if(formula.results.begin(), formula.results.end(),
                                 [line = line](const auto& known) { return known.line == line; });
      if (result == formula.results.end()) result = formula.results.insert(result, {line, {}});
      for (const map::Patch& patch : entry->patches.back()) {
        const Writing& writing = entry->writings[patch.piece];
        const Location location = writing.temporary ? locate(writing.temporary)
                                                    : Location{{Buffer::kOutput, writing.output}};
        result->patches.push_back(
            lowered(patch, location, writing.dtype, entry->readers[patch.piece].cell_ops));
      }
      // The cells of a direct formula have been counted with their target.
      if (entry->is_direct) continue;
      program.bytes_written =
          size_sum(program.bytes_written, bytes_of(entry->source->dtype, cell_count(shape_)));
    }
    for (const Instruction& instruction : formula.instructions) {
      program.calls_functions |= instruction.computation.op == Op::kCall;
      program.watches_faults |= instruction.computation.watched != 0;
    }
    program.has_formulas = true;
  }

  int pass;

 private:
  struct Member {
    const Entry* entry;
    std::uint16_t line;
  };

  Dims shape_;
  map::Formula formula_;
  std::vector<Member> members_;
};

Formulas::Entry* Formulas::find(const map::Source& source) {
  if (!std::holds_alternative<map::Formula>(source.content)) return nullptr;
  return &entries_[indexes_.at(&source)];
}

void Formulas::add_sources(const std::vector<map::SourcePtr>& sources) {
  for (const map::SourcePtr& source : sources) {
    if (const auto* temporary = std::get_if<map::Temporary>(&source->content)) {
      const DType dtype = temporary->map.dtype;
      if (!empty()) add_readers(*temporary, dtype.size(), {source, 0, dtype}, source->depth - 1);
      continue;
    }
    map::for_each_read(source->content, [&](const map::SourcePtr& read) {
      if (Entry* entry = find(*read)) entry->is_direct = false;
    });
    if (!std::holds_alternative<map::Formula>(source->content)) continue;
    indexes_.emplace(source.get(), entries_.size());
    entries_.push_back({source});
  }
}

void Formulas::add_output(const map::Temporary& cells, std::int64_t scale, std::uint32_t index,
                          int pass) {
  add_readers(cells, scale, {nullptr, index, cells.map.dtype}, pass);
}

void Formulas::add_readers(const map::Temporary& cells, std::int64_t scale, const Writing& writing,
                           int pass) {
  if (!cells.addends.empty()) {
    return map::for_each_read(cells, [&](const map::SourcePtr& read) {
      if (Entry* entry = find(*read)) entry->is_direct = false;
    });
  }
  for (const map::Piece& piece : cells.map.pieces) {
    Entry* entry = find(*piece.source);
    if (entry == nullptr) continue;
    const std::int64_t cell_bytes = piece.source->dtype.size();
    map::Piece reader = {{piece.src / cell_bytes, piece.dst * scale, {}}, nullptr, piece.cell_ops};
    for (const map::Loop& loop : piece.loops) {
      reader.loops.push_back({loop.count, loop.src_step / cell_bytes, loop.dst_step * scale});
    }
    map::tidy(reader);
    entry->is_direct &= map::loops_nest(reader.loops) && (entry->pass < 0 || entry->pass == pass);
    entry->pass = pass;
    entry->readers.push_back(std::move(reader));
    entry->writings.push_back(writing);
  }
}

bool Formulas::cut_into_patches(Entry& entry) {
  entry.shape = map::refined(entry.formula().shape, entry.readers);
  std::optional<std::vector<map::Patches>> lists =
      patches_of_operands(entry.formula(), entry.shape);
  std::optional<map::Patches> of_readers = map::patches_of(entry.readers, entry.shape);
  if (!lists || !of_readers) return false;
  entry.patches = *std::move(lists);
  entry.patches.push_back(*std::move(of_readers));
  return !entry.is_direct || have_few_regions(entry.patches);
}

void Formulas::decide() {
  for (Entry& entry : entries_) {
    entry.is_direct = entry.is_direct && cut_into_patches(entry);
    if (entry.is_direct) continue;
    const DType dtype = entry.source->dtype;
    entry.pass = entry.source->depth - 1;
    entry.readers = map::view_map(nullptr, Layout(dtype, entry.formula().shape)).pieces;
    entry.writings = {{entry.source, 0, dtype}};
    cut_into_patches(entry);  // map::computed() has made sure that this succeeds.
  }
}

bool Formulas::is_direct(const map::Source& source) const {
  return std::holds_alternative<map::Formula>(source.content) &&
         entries_[indexes_.at(&source)].is_direct;
}

int Formulas::pass_of(const map::Source& source) const {
  return entries_[indexes_.at(&source)].pass;
}

void Formulas::add_to(Program& program, const Locate& locate) const {
  std::vector<Merged> merged;
  std::unordered_map<std::uint64_t, std::size_t> by_tie;
  for (const Entry& entry : entries_) {
    const std::vector<std::uint64_t> ties = Merged::ties_of(entry);
    const auto tie = std::find_if(ties.begin(), ties.end(),
                                  [&](std::uint64_t own) { return by_tie.contains(own); });
    std::size_t index = tie != ties.end() ? by_tie[*tie] : merged.size();
    if (index == merged.size() || !merged[index].add(entry)) {
      index = merged.size();
      merged.emplace_back(entry).add(entry);
    }
    for (const std::uint64_t own : ties) by_tie[own] = index;
  }
  for (const Merged& formula : merged) formula.add_to(program, locate);
}

}  // namespace restride::plan

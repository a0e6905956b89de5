#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "cpu/formula/code.h"
#include "cpu/kernel_set.h"
#include "cpu/select/conversions.h"
#include "cpu/tuning.h"

namespace restride::cpu {
namespace {

using Line = std::uint16_t;

/// The type in which the accumulator holds cells of a dtype other than bool.
DType::Kind held_as(DType::Kind kind) { return is_half(kind) ? DType::kFloat32 : kind; }

CellType unsigned_type(std::int64_t bytes) {
  constexpr CellType kTypes[] = {CellType::kUInt8, CellType::kUInt16, CellType::kUInt32,
                                 CellType::kUInt64};
  return kTypes[std::countr_zero(static_cast<std::uint64_t>(bytes))];
}

/// Whether the machine can do a cast, a neg or an abs.
bool stays_in_its_lanes(DType::Kind from, DType::Kind to) {
  if (!has_arithmetic(from) || !has_arithmetic(to)) return false;
  return from == DType::kBool || to == DType::kBool || held_as(from) == held_as(to) ||
         (is_integer(from) && is_integer(to) && DType(from).size() == DType(to).size()) ||
         (from == DType::kInt32 && to == DType::kFloat32);
}

Section::Kind section_kind(const plan::Formula& formula, const Instruction& instruction) {
  const Op op = instruction.computation.op;
  if (op == Op::kCall) return Section::kCall;
  const DType::Kind from = formula.instructions[instruction.argument_lines[0]].result;
  return op > Op::kAbs || stays_in_its_lanes(from, instruction.result) ? Section::kSweep
                                                                       : Section::kConversion;
}

/// 0 for an instruction on bools alone, which takes masks of any width.
std::int64_t width_of(const plan::Formula& formula, const Instruction& instruction) {
  const DType::Kind kind = instruction.result != DType::kBool
                               ? instruction.result
                               : formula.instructions[instruction.argument_lines[0]].result;
  return kind == DType::kBool ? 0 : DType(held_as(kind)).size();
}

/// The command for the accumulator as the first argument, and as the second if there is one.
struct BinaryOps {
  MachineOp on_first;
  std::optional<MachineOp> on_second;
};

std::optional<BinaryOps> binary_ops(Op op) {
  using enum MachineOp;
  switch (op) {
    case Op::kAdd: return {{kAdd, kAdd}};
    case Op::kSubtract: return {{kSubtract, kSubtractFrom}};
    case Op::kMultiply: return {{kMultiply, kMultiply}};
    case Op::kDivide: return {{kDivide, kDivideInto}};
    case Op::kMinimum: return {{kMinimum, kMinimum}};
    case Op::kMaximum: return {{kMaximum, kMaximum}};
    case Op::kAnd: return {{kAnd, kAnd}};
    case Op::kOr: return {{kOr, kOr}};
    case Op::kXor: return {{kXor, kXor}};
    case Op::kShiftLeft: return {{kShiftLeft, {}}};
    case Op::kShiftRight: return {{kShiftRight, {}}};
    case Op::kEqual: return {{kEqual, kEqual}};
    case Op::kNotEqual: return {{kNotEqual, kNotEqual}};
    case Op::kLess: return {{kLess, kGreater}};
    case Op::kLessEqual: return {{kLessEqual, kGreaterEqual}};
    case Op::kRead:
    case Op::kCast:
    case Op::kNeg:
    case Op::kAbs:
    case Op::kSqrt:
    case Op::kNot:
    case Op::kWhere:
    case Op::kCall: break;
  }
  return {};
}

}  // namespace

Sections::Sections(const plan::Formula& formula) : array_of(formula.instructions.size(), kNoArray) {
  const auto array_for = [&](Line line) -> Array& {
    if (array_of[line] == kNoArray) {
      array_of[line] = static_cast<std::uint16_t>(arrays.size());
      arrays.push_back({line, formula.instructions[line].result});
    }
    return arrays[array_of[line]];
  };
  std::vector<std::size_t> section_of(formula.instructions.size(), SIZE_MAX);
  for (std::size_t line = 0; line < formula.instructions.size(); ++line) {
    const Instruction& instruction = formula.instructions[line];
    const Computation& computation = instruction.computation;
    if (computation.op == Op::kRead) continue;
    const Section::Kind kind = section_kind(formula, instruction);
    const std::int64_t width = kind == Section::kSweep ? width_of(formula, instruction) : 0;
    const bool goes_on =
        kind == Section::kSweep && !list.empty() && list.back().kind == kind &&
        (width == 0 || list.back().cell_bytes == 0 || list.back().cell_bytes == width);
    if (!goes_on) list.push_back({kind});
    list.back().lines.push_back(static_cast<Line>(line));
    list.back().cell_bytes = std::max(list.back().cell_bytes, width);
    section_of[line] = list.size() - 1;

    if (kind != Section::kSweep) array_for(static_cast<Line>(line)).needs_scratch = true;
    for (std::size_t i = 0; i < instruction.argument_count; ++i) {
      const Line argument = instruction.argument_lines[i];
      if (section_of[argument] == section_of[line]) continue;
      array_for(argument).needs_scratch |=
          kind != Section::kSweep && (computation.function.scalar_arguments >> i & 1) == 0;
    }
  }
  for (const plan::Formula::Result& result : formula.results) array_for(result.line);

  for (Section& section : list) {
    if (section.kind != Section::kSweep) continue;
    section.cell_bytes = std::max<std::int64_t>(section.cell_bytes, 1);
    for (const Line line : section.lines) {
      section.arrays.push_back(array_of[line]);
      for (const Line argument : formula.instructions[line].arguments()) {
        section.arrays.push_back(array_of[argument]);
      }
    }
    std::erase(section.arrays, kNoArray);
    std::sort(section.arrays.begin(), section.arrays.end());
    section.arrays.erase(std::unique(section.arrays.begin(), section.arrays.end()),
                         section.arrays.end());
  }
}

namespace {

/// Goes through the instructions of one sweep in their order. A value leaves the accumulator only
/// when another needs it, and is put aside then if it is still to be used.
class SweepCompiler {
 public:
  SweepCompiler(MachineCode::Sweep& code, const plan::Formula& formula, const Sections& sections,
                const Section& sweep, const CodeVariant& variant)
      : code_(code),
        formula_(formula),
        sections_(sections),
        reaches_(variant.reaches),
        sweep_(sweep),
        checks_(variant.checks),
        uses_left_(formula.instructions.size()),
        strip_of_(formula.instructions.size(), kNoStrip) {}

  /// Returns how many strips the commands put aside.
  int compile() {
    for (const Line line : sweep_.lines) {
      for (const Line argument : at(line).arguments()) ++uses_left_[argument];
    }
    std::vector<std::uint16_t> fetched = sweep_.arrays;
    std::erase_if(fetched, [&](std::uint16_t array) { return reaches_[array] != Reach::kFetched; });
    for (std::size_t i = 0, done = 0; i < sweep_.lines.size(); ++i) {
      if (i + 1 < sweep_.lines.size() && add_product(sweep_.lines[i], sweep_.lines[i + 1])) {
        ++i;
      } else {
        add(sweep_.lines[i]);
      }
      finish(sweep_.lines[i]);
      // The fetches are spread over the sweep, since only so many can be under way at once.
      for (; done * sweep_.lines.size() < fetched.size() * (i + 1); ++done) fetch(fetched[done]);
    }
    code_.commands.emplace_back();
    return strips_;
  }

 private:
  static constexpr int kNoStrip = -1;
  static constexpr Line kNothing = UINT16_MAX;

  struct Operand {
    MachineOperand where;
    bool is_splat;
  };

  const Instruction& at(Line line) const { return formula_.instructions[line]; }

  CellType lanes_of(Line line) const {
    if (at(line).result != DType::kBool) return cell_type_of(held_as(at(line).result));
    return unsigned_type(sweep_.cell_bytes);
  }

  /// Whether the value's array holds it as the accumulator would.
  bool has_plain_array(Line line) const {
    return sections_.array_of[line] != Sections::kNoArray && at(line).result != DType::kBool &&
           !is_half(at(line).result) && reaches_[sections_.array_of[line]] != Reach::kStreamed;
  }

  bool is_in_memory(Line line) const {
    return strip_of_[line] != kNoStrip || has_plain_array(line);
  }

  Operand array(Line line) const {
    const std::uint16_t index = sections_.array_of[line];
    const bool is_splat = reaches_[index] == Reach::kSplat;
    return {{index, static_cast<std::int16_t>(is_splat ? 0 : -1)}, is_splat};
  }

  Operand in_memory(Line line) const {
    if (strip_of_[line] == kNoStrip) return array(line);
    return {{static_cast<std::uint16_t>(findings_place(sections_) + 1 + strip_of_[line]), 0},
            false};
  }

  void emit(MachineOp op, CellType type, Operand a = {}, Operand b = {}) {
    const MachineForm form = {op, type, a.is_splat, b.is_splat};
    code_.commands.push_back({code_.machine->kernel(form), a.where, b.where});
  }

  void fetch(std::uint16_t index) {
    const Sections::Array& own = sections_.arrays[index];
    // A command of the same type as its neighbours shares their kernel.
    emit(MachineOp::kPrefetch,
         has_plain_array(own.line) ? lanes_of(own.line) : unsigned_type(own.dtype.size()),
         array(own.line), {{kFormulaPrefetchBytes}, false});
  }

  /// Moves a value between the accumulator and its array.
  void transfer(Line line, MachineOp of_cells, MachineOp of_bools) {
    const DType::Kind kind = at(line).result;
    emit(kind == DType::kBool ? of_bools : of_cells,
         kind == DType::kBool ? lanes_of(line) : cell_type_of(kind), array(line));
  }

  /// Gives the value in the accumulator a place in memory, unless it has one.
  void put_aside() {
    if (is_in_memory(held_)) return;
    if (free_strips_.empty()) free_strips_.push_back(strips_++);
    strip_of_[held_] = free_strips_.back();
    free_strips_.pop_back();
    emit(MachineOp::kStore, lanes_of(held_), in_memory(held_));
  }

  void load(Line line) {
    if (held_ == line) return;
    if (held_ != kNothing && uses_left_[held_] > 0) put_aside();
    if (is_in_memory(line)) {
      emit(MachineOp::kLoad, lanes_of(line), in_memory(line));
    } else {
      transfer(line, MachineOp::kLoad, MachineOp::kLoadBools);
    }
    held_ = line;
  }

  void bring_to_memory(Line line) {
    if (is_in_memory(line)) return;
    load(line);
    put_aside();
  }

  /// For a command that is about to overwrite the accumulator, and uses its value `uses` times.
  void take_in_accumulator(Line line, int uses = 1) {
    load(line);
    if (uses_left_[line] > uses) put_aside();
  }

  void add(Line line) {
    const Instruction& instruction = at(line);
    const Op op = instruction.computation.op;
    Line first = instruction.argument_lines[0];
    Line second = instruction.argument_lines[1];
    if (op == Op::kWhere) {
      const Line third = instruction.argument_lines[2];
      bring_to_memory(second);
      bring_to_memory(third);
      take_in_accumulator(first);
      emit(MachineOp::kSelect, lanes_of(line), in_memory(second), in_memory(third));
    } else if (op == Op::kMultiply && first == second) {
      take_in_accumulator(first, 2);
      emit(MachineOp::kSquare, lanes_of(first));
    } else if (const std::optional<BinaryOps> ops = binary_ops(op)) {
      const bool swaps =
          ops->on_second && held_ != first &&
          (held_ == second ||
           (is_in_memory(first) && (!is_in_memory(second) || in_memory(first).is_splat)));
      if (swaps) std::swap(first, second);
      bring_to_memory(second);
      // That may have left the second value in the accumulator, where it can stay.
      const bool swaps_back = ops->on_second && held_ == second && is_in_memory(first);
      if (swaps_back) std::swap(first, second);
      take_in_accumulator(first);
      emit(swaps != swaps_back ? ops->on_second.value_or(ops->on_first) : ops->on_first,
           lanes_of(first), in_memory(second));
    } else {
      take_in_accumulator(first);
      add_unary(op, first, line);
    }
    use_up(instruction);
  }

  void add_unary(Op op, Line argument, Line line) {
    const DType::Kind from = at(argument).result;
    const DType::Kind to = at(line).result;
    if (op != Op::kCast) {
      emit(op == Op::kNeg   ? MachineOp::kNeg
           : op == Op::kAbs ? MachineOp::kAbs
           : op == Op::kNot ? MachineOp::kNot
                            : MachineOp::kSqrt,
           lanes_of(line));
    } else if (to == DType::kBool) {
      emit(MachineOp::kIsNonzero, lanes_of(argument));
    } else if (from == DType::kBool) {
      emit(MachineOp::kMaskToNumber, lanes_of(line));
    } else if (is_integer(from) && !is_integer(to)) {
      emit(MachineOp::kIntegerToFloat, lanes_of(argument));
    }
  }

  /// Does `x + a * b` or `x - a * b` in one command, if x is in the accumulator and the rest in
  /// memory.
  bool add_product(Line product, Line sum) {
    const Op op = at(sum).computation.op;
    const Line a = at(product).argument_lines[0];
    const Line b = at(product).argument_lines[1];
    const Line left = at(sum).argument_lines[0];
    const Line right = at(sum).argument_lines[1];
    const bool fits = (op == Op::kAdd || op == Op::kSubtract) &&
                      ((left == held_ && right == product) ||
                       (op == Op::kAdd && left == product && right == held_));
    if (checks_ || !fits || at(product).computation.op != Op::kMultiply ||
        is_half(at(product).result) || uses_left_[product] != 1 ||
        sections_.array_of[product] != Sections::kNoArray || !is_in_memory(a) || !is_in_memory(b)) {
      return false;
    }
    take_in_accumulator(held_);
    const bool swaps = in_memory(a).is_splat;
    emit(op == Op::kAdd ? MachineOp::kAddProduct : MachineOp::kSubtractProduct, lanes_of(product),
         in_memory(swaps ? b : a), in_memory(swaps ? a : b));
    use_up(at(product));
    use_up(at(sum));
    return true;
  }

  void use_up(const Instruction& instruction) {
    for (const Line argument : instruction.arguments()) {
      if (--uses_left_[argument] > 0 || strip_of_[argument] == kNoStrip) continue;
      free_strips_.push_back(std::exchange(strip_of_[argument], kNoStrip));
    }
  }

  /// The accumulator has just got the line's value.
  void finish(Line line) {
    held_ = line;
    const Instruction& instruction = at(line);
    const Op op = instruction.computation.op;
    const auto is_wider = [&](Line argument) {
      return at(argument).result != instruction.result && at(argument).result != DType::kBool;
    };
    const Span<Line> arguments = instruction.arguments();
    const bool narrows = std::any_of(arguments.begin(), arguments.end(), is_wider);
    if (is_half(instruction.result) && (narrows || (op >= Op::kSqrt && op <= Op::kDivide))) {
      const bool is_quick = instruction.result == DType::kBFloat16 && !narrows;
      emit(is_quick ? MachineOp::kRoundResult : MachineOp::kRound,
           cell_type_of(instruction.result));
    }
    if (sections_.array_of[line] != Sections::kNoArray) {
      const bool streams = reaches_[sections_.array_of[line]] == Reach::kStreamed;
      transfer(line, streams ? MachineOp::kStream : MachineOp::kStore, MachineOp::kStoreBools);
    }
    if (checks_) {
      const auto findings = static_cast<std::uint16_t>(findings_place(sections_));
      emit(MachineOp::kCheck, CellType::kUInt8, {{findings}, false}, {{line}, false});
    }
  }

  MachineCode::Sweep& code_;
  const plan::Formula& formula_;
  const Sections& sections_;
  const std::vector<Reach>& reaches_;
  const Section& sweep_;
  bool checks_;
  /// By line.
  std::vector<int> uses_left_;
  std::vector<int> strip_of_;
  std::vector<int> free_strips_;
  int strips_ = 0;
  /// The line whose value is in the accumulator.
  Line held_ = kNothing;
};

}  // namespace

std::int64_t strip_cells(const Section& sweep, std::int64_t row_cells) {
  const std::int64_t strip_bytes = machine_for(row_cells * sweep.cell_bytes).strip_bytes;
  return strip_bytes > 0 ? strip_bytes / sweep.cell_bytes : 1;
}

MachineCode::MachineCode(const plan::Formula& formula, const Sections& sections,
                         const CodeVariant& variant) {
  for (const Section& section : sections.list) {
    Sweep& sweep = sweeps_.emplace_back(Sweep{&machine_for(variant.row_cells * section.cell_bytes),
                                              strip_cells(section, variant.row_cells)});
    if (section.kind != Section::kSweep) continue;
    const int strips = SweepCompiler(sweep, formula, sections, section, variant).compile();
    strips_ = std::max<std::int64_t>(strips_, strips);
    const auto shares_the_first = [&](const MachineCommand& command) {
      return command.kernel.function == sweep.commands[0].kernel.function;
    };
    sweep.has_one_kernel =
        sweep.strip_cells > 1 &&
        std::all_of(sweep.commands.begin(), sweep.commands.end() - 1, shares_the_first);
  }
}

}  // namespace restride::cpu

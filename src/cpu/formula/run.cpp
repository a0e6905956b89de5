#include "cpu/formula/run.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstring>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "cpu/kernel_set.h"
#include "cpu/run/moves.h"
#include "runtime/scratch.h"
#include "runtime/threads.h"

namespace restride::cpu {

std::uint8_t take_faults() {
  constexpr int kWatched = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID;
  const int raised = std::fetestexcept(kWatched);
  if (raised == 0) return 0;
  std::feclearexcept(kWatched);
  return ((raised & FE_DIVBYZERO) != 0 ? kDivideByZero : 0) |
         ((raised & FE_OVERFLOW) != 0 ? kOverflow : 0) |
         ((raised & FE_INVALID) != 0 ? kInvalid : 0);
}

namespace {

/// Runs blocks of one formula on this thread.
///
/// Asking the CPU for faults is slow, so that is done once for each sweep. A block that had one is
/// then run again with a check after every instruction, to find which it was.
class BlockRunner {
 public:
  BlockRunner(const FormulaSchedule& schedule, const Addresses& addresses, char* scratch,
              bool in_place, FaultLog* faults)
      : schedule_(schedule),
        sections_(schedule.sections),
        moves_(schedule.moves, addresses, scratch),
        scratch_(scratch),
        holds_results_back_(in_place),
        faults_(schedule.watched != 0 ? faults : nullptr) {
    char** place = places_ + findings_place(sections_);
    *place++ = findings_;
    for (std::int64_t i = 0; i < schedule.strips; ++i) {
      *place++ = scratch + schedule.strips_offset + i * kMaxStripBytes;
    }
    if (faults_ != nullptr) take_faults();
  }

  void run(const FormulaGroup& group, Interval blocks, bool streams) {
    if (blocks.empty()) return;
    const MachineCode& code = streams ? *group.streamed : *group.cached;
    Position position;
    position.move_to(schedule_.moves, group.counts, blocks.lo);
    moves_.run(group.setup, position);
    for (std::int64_t left = blocks.size(); left > 0; --left, position.advance()) {
      moves_.run(group.loads, position);
      place_arrays(group, position);
      if (is_worth_checking(run_sections(group, code, position))) check(group, position);
      moves_.run(group.stores, position);
      if (holds_results_back_) write_held_results(group, position);
    }
  }

 private:
  /// Faults of a kind that has been reported are traced to their instruction only so often. Data
  /// that is full of them would otherwise run at a fraction of the speed.
  static constexpr int kMostRepeatedChecks = 4;

  struct Rows {
    char* first;
    std::int64_t plane_step;
    std::int64_t row_step;
  };

  void place_arrays(const FormulaGroup& group, const Position& position) {
    for (std::size_t i = 0; i < group.arrays.size(); ++i) {
      const ArrayPlace& array = group.arrays[i];
      if (array.staging && holds_results_back_) {
        const std::int64_t row_bytes = group.row_cells * sections_.arrays[i].dtype.size();
        arrays_[i] = {scratch_ + *array.staging, group.rows * row_bytes, row_bytes};
      } else {
        char* const first = array.staging ? moves_.target(array.place, position)
                                          : const_cast<char*>(moves_.source(array.place, position));
        arrays_[i] = {first, array.plane_step, array.row_step};
      }
    }
  }

  void write_held_results(const FormulaGroup& group, const Position& position) const {
    for (std::size_t i = 0; i < group.arrays.size(); ++i) {
      const ArrayPlace& array = group.arrays[i];
      if (!array.staging) continue;
      const Rows& held = arrays_[i];
      const Box box = {{group.planes, array.plane_step, held.plane_step},
                       {group.rows, array.row_step, held.row_step},
                       {held.row_step, 1, 1}};
      kernels().rows(RowsVariant::kCopy, kAnyRowBytes)(moves_.target(array.place, position),
                                                       held.first, box, nullptr);
    }
  }

  /// Returns the faults of all sections, if any are watched. Those of a section that is no sweep
  /// are also among the findings afterwards.
  std::uint8_t run_sections(const FormulaGroup& group, const MachineCode& code,
                            const Position& position) {
    std::uint8_t all = 0;
    for (std::size_t i = 0; i < sections_.list.size(); ++i) {
      const Section& section = sections_.list[i];
      switch (section.kind) {
        case Section::kSweep: sweep(group, code, i); break;
        case Section::kConversion: moves_.run(group.conversions[i], position); break;
        case Section::kCall: call(section.lines[0], group.cells()); break;
      }
      if (faults_ == nullptr) continue;
      const std::uint8_t own = take_faults();
      if (section.kind != Section::kSweep) findings_[section.lines[0]] = static_cast<char>(own);
      all |= own;
    }
    return all;
  }

  void sweep(const FormulaGroup& group, const MachineCode& code, std::size_t index) {
    const Section& section = sections_.list[index];
    const MachineCode::Sweep& own = code.sweep(index);
    const std::int64_t strip = own.strip_cells;
    MachineRow run = {
        own.commands.data(), own.has_one_kernel, places_, group.row_cells, strip, strip};
    const bool aligns =
        group.aligned && strip > 1 &&
        sections_.arrays[*group.aligned].dtype.size() == section.cell_bytes &&
        std::binary_search(section.arrays.begin(), section.arrays.end(), *group.aligned);
    const int cell_shift = std::countr_zero(static_cast<std::uint64_t>(section.cell_bytes));
    const auto run_machine = own.machine->run;
    for (std::int64_t plane = 0; plane < group.planes; ++plane) {
      for (std::int64_t row = 0; row < group.rows; ++row) {
        for (const std::uint16_t i : section.arrays) {
          places_[i] = arrays_[i].first + plane * arrays_[i].plane_step + row * arrays_[i].row_step;
        }
        if (aligns) {
          const auto address = reinterpret_cast<std::uintptr_t>(places_[*group.aligned]);
          run.second_strip = strip - std::int64_t(address % kCacheLineBytes >> cell_shift);
        }
        run_machine(run);
      }
    }
  }

  void call(std::uint16_t line, std::intptr_t cells) const {
    const Instruction& instruction = schedule_.formula->instructions[line];
    const Function& function = instruction.computation.function;
    char* data[kMaxArguments + 1];
    std::intptr_t steps[kMaxArguments + 1];
    for (std::size_t i = 0; i <= instruction.argument_count; ++i) {
      const std::uint16_t array =
          sections_.array_of[i < instruction.argument_count ? instruction.argument_lines[i] : line];
      data[i] = arrays_[array].first;
      steps[i] =
          (function.scalar_arguments >> i & 1) != 0 ? 0 : sections_.arrays[array].dtype.size();
    }
    function.loop(data, &cells, steps, function.data);
  }

  bool is_worth_checking(std::uint8_t found) {
    found &= schedule_.watched;
    if (found == 0) return false;
    return (found & ~faults_->kinds()) != 0 || repeated_checks_++ < kMostRepeatedChecks;
  }

  void check(const FormulaGroup& group, const Position& position) {
    const std::vector<Instruction>& instructions = schedule_.formula->instructions;
    std::memset(findings_, 0, instructions.size());
    // Assembling the operands may have raised flags, which belong to no instruction.
    take_faults();
    run_sections(group, *group.checking, position);
    for (std::size_t line = 0; line < instructions.size(); ++line) {
      const Computation& computation = instructions[line].computation;
      const std::uint8_t found = findings_[line] & computation.watched;
      if (found != 0) faults_->note(computation.name, found);
    }
  }

  const FormulaSchedule& schedule_;
  const Sections& sections_;
  const MoveRunner moves_;
  char* scratch_;
  /// In place, the operands of a block must stay as they are until the block is done.
  bool holds_results_back_;
  FaultLog* faults_;
  int repeated_checks_ = 0;
  Rows arrays_[kMaxInstructions];
  char* places_[2 * kMaxInstructions + 1];
  char findings_[kMaxInstructions];
};

void run_formula(const FormulaSchedule& schedule, BlockRunner&& runner, Interval costs,
                 bool streams) {
  const auto ends_before = [&](const FormulaGroup& group) { return group.end_cost() <= costs.lo; };
  auto group = std::partition_point(schedule.groups.begin(), schedule.groups.end(), ends_before);
  for (; group != schedule.groups.end() && group->first_cost < costs.hi; ++group) {
    runner.run(*group,
               blocks_in(costs.shifted(-group->first_cost), group->block_cost, group->blocks),
               streams);
  }
}

// How a thread rounds, and how it treats subnormals.
#if defined(__x86_64__)
// The standard functions also save and load the x87 unit, which costs 3% of a short pass.
using FloatModes = unsigned;
FloatModes float_modes() { return _mm_getcsr(); }
void set_float_modes(FloatModes modes) { _mm_setcsr(modes); }
#else
using FloatModes = std::fenv_t;
FloatModes float_modes() {
  FloatModes modes;
  std::fegetenv(&modes);
  return modes;
}
void set_float_modes(const FloatModes& modes) { std::fesetenv(&modes); }
#endif

}  // namespace

PassFormulas::PassFormulas(const plan::Program& program, const plan::Pass& pass) {
  if (pass.formulas.empty()) return;
  schedules_.reserve(pass.formulas.size());
  const StoreOptions stores = formula_store_options(pass);
  first_way_streams_ = stores.ways[0] != Stores::kCached;
  trials_ = trials_for(std::ssize(stores.ways), stores.bytes);
  for (const plan::Formula& formula : pass.formulas) {
    const std::int64_t cost = schedules_.emplace_back(program, formula, stores).cost();
    end_costs_.push_back(end_costs_.empty() ? cost : end_costs_.back() + cost);
  }
}

void PassFormulas::run(const Addresses& addresses, bool in_place, FaultLog* faults) const {
  if (schedules_.empty()) return;
  if (in_place) return run(addresses, true, false, faults);
  run_fastest(trials_.get(),
              [&](int way) { run(addresses, false, first_way_streams_ == (way == 0), faults); });
}

void PassFormulas::run(const Addresses& addresses, bool in_place, bool streams,
                       FaultLog* faults) const {
  const auto run_task = [&](Interval costs) {
    const runtime::Scratch scratch;
    auto i = std::upper_bound(end_costs_.begin(), end_costs_.end(), costs.lo) - end_costs_.begin();
    for (; i < std::ssize(schedules_); ++i) {
      const FormulaSchedule& schedule = schedules_[i];
      const std::int64_t first_cost = end_costs_[i] - schedule.cost();
      if (first_cost >= costs.hi) break;
      run_formula(schedule, {schedule, addresses, scratch.data(), in_place, faults},
                  costs.shifted(-first_cost), streams);
    }
    if (streams) kernels().end_streaming();
  };
  const std::int64_t cost = end_costs_.back();
  const int threads = runtime::threads_for(cost);
  if (threads == 1) return run_task({0, cost});
  const FloatModes callers = float_modes();
  runtime::share_out(cost, threads, [&](Interval costs) {
    const FloatModes own = float_modes();
    set_float_modes(callers);
    run_task(costs);
    set_float_modes(own);
  });
}

}  // namespace restride::cpu

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cpu/blocking/streaming.h"
#include "cpu/formula/code.h"
#include "cpu/schedule.h"

// A formula, cut up for the CPU. Each block is a box of a few thousand cells, which is walked as
// planes of rows. An array that is dense along those rows, or constant along them, is used where it
// lies. Any other is assembled in scratch memory by the moves of an ordinary copy, or written out
// from there.

namespace restride::cpu {

/// Where an array of a block is.
struct ArrayPlace {
  Place place = {kScratch};
  std::int64_t plane_step = 0;
  std::int64_t row_step = 0;
  /// For a result that the machine writes straight to its place: where in scratch memory it goes
  /// first, in a run that has to hold it back.
  std::optional<std::int64_t> staging = {};
};

/// Blocks of one shape, and the loops that repeat them.
struct FormulaGroup {
  std::int64_t cells() const { return planes * rows * row_cells; }
  std::int64_t end_cost() const { return first_cost + blocks * block_cost; }

  /// As in Group.
  Entries counts = {};
  std::int64_t blocks = 1;
  std::int64_t first_cost = 0;
  std::int64_t block_cost = 0;

  std::int64_t planes = 1;
  std::int64_t rows = 1;
  std::int64_t row_cells = 1;
  std::vector<ArrayPlace> arrays = {};
  /// The code for runs that store as usual, and for those that stream their results.
  const MachineCode* cached = nullptr;
  const MachineCode* streamed = nullptr;
  /// For a block that had a floating-point fault, to find the instruction. Null if none is watched.
  const MachineCode* checking = nullptr;
  /// An array whose strips should start at cache lines, if the rows are long enough for that.
  std::optional<std::uint16_t> aligned = {};

  // Entries of Schedule::moves.
  /// Assemble the operands that are the same in every block. A task runs them once.
  Entries setup = {};
  Entries loads = {};
  /// For each section, though only conversions have any.
  std::vector<Entries> conversions = {};
  Entries stores = {};
};

struct FormulaSchedule {
  FormulaSchedule(const plan::Program& program, const plan::Formula& formula,
                  const StoreOptions& stores);

  std::int64_t cost() const { return groups.back().end_cost(); }

  const plan::Formula* formula;
  Sections sections;
  /// The Fault bits that any instruction watches.
  std::uint8_t watched = 0;
  /// The pass may not fit in the caches, so it fetches its operands ahead, and may stream.
  bool is_large;
  std::map<CodeVariant, MachineCode> codes;
  std::vector<FormulaGroup> groups;
  /// It has moves and numbers, but no groups.
  Schedule moves;
  /// The machine's strips lie from here on in scratch memory, past all else.
  std::int64_t strips_offset = 0;
  std::int64_t strips = 0;
};

}  // namespace restride::cpu

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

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

struct MachineCodes {
  MachineCode plain;
  /// For a block that had a floating-point fault, to find the instruction. Only if one is watched.
  std::optional<MachineCode> checking;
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
  const MachineCodes* codes = nullptr;

  // Entries of Schedule::moves.
  /// Assemble the operands that are the same in every block. A task runs them once.
  Entries setup = {};
  Entries loads = {};
  /// For each stage, though only conversions have any.
  std::vector<Entries> conversions = {};
  Entries stores = {};
};

struct FormulaSchedule {
  FormulaSchedule(const plan::Program& program, const plan::Formula& formula);

  std::int64_t cost() const { return groups.back().end_cost(); }

  const plan::Formula* formula;
  Stages stages;
  /// The Fault bits that any instruction watches.
  std::uint8_t watched = 0;
  /// Whether the results are too large for the caches, and so are streamed past them.
  bool streams = false;
  /// By which arrays are splats.
  std::map<std::vector<bool>, MachineCodes> codes;
  std::vector<FormulaGroup> groups;
  /// It has moves and numbers, but no groups.
  Schedule moves;
  /// The machine's strips lie from here on in scratch memory, past all else.
  std::int64_t strips_offset = 0;
};

/// The cells that a sweep takes at a time, in rows of so many.
std::int64_t strip_cells(const Stage& sweep, std::int64_t row_cells);

}  // namespace restride::cpu

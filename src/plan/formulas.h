#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "map/formula.h"
#include "plan/program.h"

namespace restride::plan {

/// Where a source's offset 0 is.
struct Location {
  Buffer buffer = {};
  std::int64_t offset = 0;
  std::int32_t shift_list = Piece::kNoShifts;
};

/// The formulas of a program that is being lowered.
///
/// A formula is *direct* if it writes its cells where the pieces that read it would have copied
/// them. That takes readers in one pass, each of which copies a box. Any other formula writes the
/// workspace, as a temporary does. The formulas of a pass that read the same operands become one.
class Formulas {
 public:
  using Locate = std::function<Location(const map::SourcePtr&)>;

  bool empty() const { return entries_.empty(); }

  /// First, all derived sources of the program, each after those that it reads.
  void add_sources(const std::vector<map::SourcePtr>& sources);

  /// Then each output. `scale` turns the destinations of its pieces into bytes.
  void add_output(const map::Temporary& cells, std::int64_t scale, std::uint32_t index, int pass);

  /// Then this, after which the two questions below can be asked.
  void decide();

  /// False for any source that is no formula.
  bool is_direct(const map::Source& source) const;
  int pass_of(const map::Source& source) const;

  /// Last, once all sources have their places.
  void add_to(Program& program, const Locate& locate) const;

 private:
  /// The tensor that a piece writes: a source in the workspace, or else an output.
  struct Writing {
    map::SourcePtr temporary;
    std::uint32_t output;
    DType dtype;
  };

  struct Entry {
    const map::Formula& formula() const { return std::get<map::Formula>(source->content); }

    map::SourcePtr source;
    bool is_direct = true;
    int pass = -1;
    /// Pieces that read the formula, turned around: their destinations are the formula's cells, and
    /// their sources the bytes that are written.
    std::vector<map::Piece> readers = {};
    std::vector<Writing> writings = {};
    Dims shape = {};
    /// Those of each operand, and last those of the readers.
    std::vector<map::Boxes> boxes = {};
  };

  class Merged;

  Entry* find(const map::Source& source);
  void add_readers(const map::Temporary& cells, std::int64_t scale, const Writing& writing, int pass);
  static bool cut_into_boxes(Entry& entry);

  std::vector<Entry> entries_;
  std::unordered_map<const map::Source*, std::size_t> indexes_;
};

}  // namespace restride::plan

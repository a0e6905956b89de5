#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Where each byte of a short period without gaps comes from. Shuffles and zips are built from it.
class Period {
 public:
  /// The source of some parts that move through memory together, so that one load may serve
  /// several.
  struct Source {
    const Part* first;
    /// How far it moves from one period to the next.
    std::int64_t step;
    /// From the first to the last offset that the first period reads.
    Interval offsets;

    /// The same for so many periods. A load that stays in this range stays inside the input.
    Interval reach(std::int64_t periods) const {
      return offsets.hull(offsets.shifted((periods - 1) * step));
    }
  };

  /// The byte is `(the source's byte at offset & keep) ^ flip`. A constant one is just `flip`.
  struct Byte {
    static constexpr int kConstant = -1;

    std::int64_t offset;
    int source;
    unsigned char keep;
    unsigned char flip;
  };

  /// The parts share `depth` loops. They need no cell kernels, unless there is just one, whose
  /// conversion widens to float. `constants` is the program's.
  Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants);

  /// Empty if the period has gaps, is too long, or has too many sources or none.
  std::span<const Byte> bytes() const { return {bytes_, source_count_ == 0 ? 0 : size_}; }
  std::span<const Source> sources() const { return {sources_, source_count_}; }
  Finish finish() const { return finish_; }

  /// The innermost of the shared loops, which steps from one period to the next.
  const map::Loop& loop() const { return first_.loops[depth_ - 1]; }
  /// How often the other shared loops repeat that one.
  std::int64_t planes() const { return map::cell_count(first_) / own_cells(first_, depth_ - 1); }

  /// A slot that reads a source from `offset` on.
  Shuffle::Slot slot(int source, std::int64_t offset) const;

 private:
  int source_of(const Part& part);
  void trace(const Part& part, int source, std::size_t level, std::int64_t dst, std::int64_t src);

  const Part& first_;
  std::size_t depth_;
  std::span<const unsigned char> constants_;
  std::size_t size_ = 0;
  std::size_t source_count_ = 0;
  Finish finish_ = Finish::kNone;
  Source sources_[ShuffleTable::kMaxSlots];
  Byte bytes_[kMaxShuffledPeriodBytes];
};

}  // namespace restride::cpu

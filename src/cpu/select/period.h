#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Where each byte of a period without gaps comes from. Shuffles, weaves and zips are built from
/// it. If the parts cast their cells, these are the bytes before the cast.
class Period {
 public:
  /// The source of some parts that move through memory together, so one load may serve several.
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

  /// A byte of a source, and its entries of Masks. A constant has no source, and its value in
  /// `flip`.
  struct Byte {
    static constexpr int kConstant = -1;

    std::int64_t offset;
    int source;
    unsigned char keep;
    unsigned char flip;
    unsigned char add;
    unsigned char top;
  };

  /// The parts share `depth` loops. They need no cell kernels, unless there is just one, whose
  /// conversion is a Finish. `constants` is the program's.
  Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants,
         std::int64_t max_bytes);

  /// 0 if the period has gaps, is longer than `max_bytes`, or has too many sources or none.
  std::int64_t size() const { return sources_.empty() ? 0 : size_; }
  /// The bytes of so many periods, one after another. The next call may move them.
  std::span<const Byte> bytes(std::int64_t periods = 1) const;
  /// The bytes of one vector of a round. The last moves back, to end where the round does.
  std::span<const Byte> vector_of_round(std::int64_t periods, std::int64_t vector) const;
  std::span<const Source> sources() const { return sources_; }
  Finish finish() const { return finish_; }
  /// Whether a part changes cells that, in a run in place, it may also read.
  bool may_change_its_source() const { return may_change_its_source_; }

  /// What some bytes of the period become in the destination, after any cast.
  std::int64_t in_destination(std::int64_t bytes) const {
    return is_cast() ? bytes / first_.src_cell_bytes * first_.dst_cell_bytes : bytes;
  }

  /// The innermost of the shared loops, which steps from one period to the next.
  const map::Loop& loop() const { return first_.loops[depth_ - 1]; }
  /// How many periods may be written as one stretch: all of the loop's, unless they leave gaps.
  std::int64_t adjacent_periods() const {
    return loop().dst_step == in_destination(size_) ? loop().count : 1;
  }
  /// How often the other shared loops repeat that loop.
  std::int64_t planes() const { return map::cell_count(first_) / own_cells(first_, depth_ - 1); }

  /// A slot that reads a source from `offset` on.
  Shuffle::Slot slot(int source, std::int64_t offset) const;

 private:
  bool is_cast() const { return first_.needs_cell_kernels(); }
  int source_of(const Part& part);
  void trace(const Part& part, int source, std::size_t level, std::int64_t dst, std::int64_t src);

  const Part& first_;
  std::size_t depth_;
  std::span<const unsigned char> constants_;
  std::int64_t size_ = 0;
  Finish finish_ = Finish::kNone;
  bool may_change_its_source_ = false;
  std::vector<Source> sources_;
  /// The first period, and as many more as bytes() has been asked for.
  mutable detail::SmallVector<Byte, 128> bytes_;
};

/// A load of `bytes` from a source, and the bytes of a vector that it supplies.
struct WindowCover {
  /// Where to load it, so that the load stays in a range if that is long enough.
  std::int64_t start_within(Interval allowed) const {
    return std::min(start, std::max(allowed.lo, allowed.hi - bytes));
  }

  int source;
  std::int64_t start;
  /// A bit for each of the bytes that cover() was given.
  std::uint32_t covered;
  int bytes = kLaneBytes;
};

/// Returns the fewest windows that supply some bytes, 32 at most, apart from the constant ones.
detail::SmallVector<WindowCover, 32> cover(std::span<const Period::Byte> bytes,
                                           int window_bytes = kLaneBytes);

/// Sets the indexes of a lookup for the bytes that a window covers, if it is loaded from `start`.
void set_indexes(std::span<const Period::Byte> bytes, const WindowCover& window, std::int64_t start,
                 unsigned char* indexes);

/// The masks of one vector.
Masks masks_of(std::span<const Period::Byte> bytes);

}  // namespace restride::cpu

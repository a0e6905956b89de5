#pragma once

#include <cstdint>

#include "map/loops.h"
#include "restride/tensor.h"

namespace restride::map {

/// How a gather finds its cells in a *table*, through indices that are read when the plan runs.
///
/// A source offset of a gather holds two numbers. Its high bits say where an index lies among the
/// indices, and its low bits where the cell lies in the slice of the table that the index picks:
///
///     offset = (bytes into the indices) * 2^pitch_bits + (bytes into the slice)
///
/// So a loop can step through the indices as any other steps through memory, and the operators that
/// follow a gather need not know of it. For example, rows of 16 bytes at int64 indices have a pitch
/// of 64 and two loops: one that steps by 8 * 64, and one that steps along the row.
struct Lookup {
  /// The two numbers in an offset or a step. Either may be negative.
  struct Parts {
    std::int64_t in_indices;
    std::int64_t in_slice;
  };

  Parts parts_of(std::int64_t offset) const {
    const std::int64_t pitch = std::int64_t{1} << pitch_bits;
    const std::int64_t in_indices = (offset + pitch / 2) >> pitch_bits;
    return {in_indices, offset - in_indices * pitch};
  }

  Layout indices;
  /// Where the first index lies in its source, and the first cell of slice 0 in the table's.
  std::int64_t indices_offset = 0;
  std::int64_t table_offset = 0;
  /// The number of slices.
  std::int64_t extent = 0;
  /// The loops that visit the slices in order; their destination steps are unused. There are
  /// several if the axis was made by a reshape of axes that are not neighbours in memory.
  Loops axis = {};
  /// All offsets of the table's source that some index could reach.
  Interval reach = {};
  /// The pitch is at least twice the footprint of a slice, so the two numbers never mix.
  int pitch_bits = 0;
};

}  // namespace restride::map

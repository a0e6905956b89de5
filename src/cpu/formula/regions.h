#pragma once

#include <cstdint>
#include <vector>

#include "cpu/formula/code.h"

// A formula's cells are cut into *regions*, within which every array moves by fixed strides from
// block to block. A five-point stencil with wrapped borders has nine: the middle, four edges and
// four corners.

namespace restride::cpu {

/// What one patch of the formula has in a region. Its axes are the region's.
struct Access {
  const plan::Patch* patch;
  /// The array that it fills, or that it writes out.
  std::uint16_t array;
  bool is_written;
  Dims start;
  Dims extents;
  Dims strides;
  std::int64_t offset;
};

struct Region {
  /// None is 1. The results' strides fall from the first axis to the last.
  Dims extents;
  /// Those of one array follow each other.
  std::vector<Access> accesses;
  /// On the axes before this one, every access covers the whole region.
  std::size_t first_shared_axis = 0;
};

/// The last axes are not cut if they have no more than `whole_cells` together, since regions that
/// narrow would each use a little of every cache line. Several accesses then share an array.
std::vector<Region> regions_of(const plan::Formula& formula, const Stages& stages,
                               std::int64_t whole_cells);

/// Keeps a range of one axis, and the accesses that meet it.
Region narrowed(const Region& region, std::size_t axis, Interval range);

}  // namespace restride::cpu

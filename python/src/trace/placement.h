#pragma once

#include <cstdint>
#include <optional>

#include "common.h"

// Where NumPy or PyTorch would put the result of a view. restride never makes these views to run a
// chain, but it must know them: they decide what a write changes, whether a reshape copies, and the
// order in memory of later results.

namespace restride::python {

struct Placement {
  static constexpr int kFresh = -1;

  Layout layout;
  /// The operand of the call whose memory this is a view of, or kFresh.
  int viewed = kFresh;
  /// In bytes, from the first cell of that operand.
  std::int64_t offset = 0;
  bool is_read_only = false;
};

/// Stands for a new axis of one cell in a list of axes.
inline constexpr std::int64_t kNewAxis = -1;

// The arguments of these are checked already, and axes count from the front.

Placement sliced(Placement x, std::size_t axis, std::int64_t start, std::int64_t count,
                 std::int64_t step);

/// Axis i of the result is axis `axes[i]` of `x`, or new. An axis that is left out has one cell.
Placement with_axes(Placement x, Span<std::int64_t> axes);

/// Nothing if the cells would have to be copied.
std::optional<Placement> reshaped(Placement x, const Dims& shape);

Placement broadcast(Placement x, const Dims& shape);

Placement unfolded(Placement x, std::size_t axis, std::int64_t size, std::int64_t step);

}  // namespace restride::python

#pragma once

#include <cstdint>

#include "restride/span.h"

// Joins of inputs that lie densely in C order, into such an output. They need no plan: a table of
// addresses and extents says it all, and is filled anew for each call. So lengths that never come
// again cost no more than the same ones do.

namespace restride::cpu {

/// Each row of the output is one row of each input, side by side.
struct DenseConcat {
  /// Whether a plan, even a cached one, would not be clearly faster.
  bool is_fast() const;
  void run(char* out) const;

  Span<const char*> inputs;
  /// Where each input starts in a row of the output, in bytes, and then where the row ends.
  Span<std::int64_t> starts;
  std::int64_t rows;
};

/// Each input goes to the first corner of a slot of its own, and a constant fills the rest.
struct DensePadStack {
  bool is_fast() const;
  void run(char* out) const;

  Span<const char*> inputs;
  /// The shape of each input in turn. None exceeds the slot on any axis.
  Span<std::int64_t> shapes;
  Span<std::int64_t> slot;
  /// The bytes of the one cell.
  Span<unsigned char> constant;
};

}  // namespace restride::cpu

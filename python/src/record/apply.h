#pragma once

#include "record/recording.h"

// What happens when a function does something to a lazy array: restride records it if it can, and
// otherwise hands it over.

namespace restride::python {

nb::object apply(const Spelling& spelling, const Arguments& arguments);

/// The spellings that indexing falls back on, for one library.
struct IndexSpellings {
  const Spelling* get_item;
  const Spelling* set_item;
  /// Writes its second argument to all cells of its first.
  const Spelling* assign;
  /// Makes a NumPy scalar of an array of rank 0.
  const Spelling* as_scalar;
};

/// `x[index]`, for a lazy `x`.
nb::object get_item(const IndexSpellings& spellings, nb::handle x, nb::handle index);

/// `x[index] = value`, for a lazy `x`.
void set_item(const IndexSpellings& spellings, nb::handle x, nb::handle index, nb::handle value);

}  // namespace restride::python

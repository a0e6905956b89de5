#pragma once

#include "core/cell_ops.h"
#include "trace/recipe.h"

// A number in arithmetic or in an assignment is an input of the plan, so that a new value makes no
// new plan.

namespace restride::python {

/// One number, in the dtype in which a plan reads it.
struct NumberCell {
  alignas(kMaxNumberBytes) unsigned char bytes[kMaxNumberBytes];
};

/// Returns false unless the object is a number of Python's or NumPy's that restride can read.
bool read_number(nb::handle object, Number& number);

/// Casts a number to each of some dtypes in turn. Returns false if it does not fit one, since the
/// libraries then raise errors, warn or wrap, each in its own way.
bool convert_number(Number number, Span<DType> dtypes, NumberCell& cell);

}  // namespace restride::python

#pragma once

#include "record/recording.h"

// NumPy's compiled `shuffle` takes anything but a true ndarray for a list, and runs
// `x[i], x[j] = x[j], x[i]` on it. The rows of a lazy array are views, so row j would end up twice
// in the array, and row i not at all.

namespace restride::python {

/// Called before a view of `storage` is assigned to its view `target`. If a shuffle does that, the
/// row that it has set aside becomes a copy. Returns whether it did, which may have evaluated the
/// storage.
bool keep_row_for_shuffle(Storage& storage, const Node& target);

}  // namespace restride::python

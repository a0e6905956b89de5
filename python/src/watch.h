#pragma once

#include "key.h"

namespace restride::python {

/// The outside state that a function's code names. A path is a tuple of attributes' names, and of
/// items' keys, each in a tuple of its own.
struct Watched {
  nb::tuple globals;     ///< Of (dict, name, path).
  nb::tuple cells;       ///< Of (cell, path).
  nb::tuple attributes;  ///< Of an argument's (position, name, path).
};

/// Null unless the object is a fused function.
const Watched* watched_by(nb::handle object);

/// Keys the current values of that state. `args` and `kwargs` may be null.
void append_watched(const Watched& watched, nb::handle args, nb::handle kwargs, Key& key);

void bind_watch();

}  // namespace restride::python

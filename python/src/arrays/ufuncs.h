#pragma once

#include <cstdint>
#include <optional>

#include "common.h"

// What restride needs to know to do the work of a NumPy ufunc.

namespace restride::python {

/// The ufunc's own loop for these dtypes: those of its arguments, and last that of its result.
std::optional<Function> find_loop(nb::handle ufunc, Span<nb::object> dtypes);

/// What np.errstate and the warning filters want done about floating-point faults just now.
struct FaultPolicy {
  /// The Fault bits that give a warning.
  std::uint8_t warned = 0;
  /// Some fault must do more than that, such as raise an error at the line that caused it.
  bool is_strict = false;
};

FaultPolicy fault_policy();

/// Gives the warnings that NumPy would have given.
void warn_of(const FaultLog& faults);

}  // namespace restride::python

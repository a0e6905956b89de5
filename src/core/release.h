#pragma once

#include <memory>

namespace restride {

/// Drops a reference from inside a destructor. Objects that hold each other in a chain of any
/// length can then be destroyed on a small stack: past some depth, the rest waits for the outermost
/// call.
void release(std::shared_ptr<const void> object) noexcept;

}  // namespace restride

#pragma once

#include "record/operands.h"

// Operations that write to one of their operands, such as `y += z`, `y[1:] = z` or `out=y`.

namespace restride::python {

/// Whether the library would let the function write to the node's cells.
bool is_writable(const Node& node);

/// If not, the library does the write, or refuses it in its own words.
bool can_write(const Operands& operands, const Operation& operation);

/// A write to a pending storage only changes what that will be, and the new content is returned.
/// Any other runs now. `temporary` is what if_unnamed() gave for the value.
Ref<Node> write(Operands& operands, const std::shared_ptr<Operation>& operation,
                nb::handle temporary);

}  // namespace restride::python

#pragma once

#include "cpu/conversion.h"

namespace restride::cpu {

/// The type by which the kernels know a real dtype. All types of 8-bit floats are one to them.
CellType cell_type_of(DType::Kind kind);

/// Chooses the kernels that apply `cell_ops` to cells of `dtype`.
Conversion make_conversion(const CellOps& cell_ops, DType dtype);

}  // namespace restride::cpu

#pragma once

#include <cstdint>

#include "core/cell_ops.h"
#include "restride/span.h"

namespace restride::cuda {

/// What happens to a piece's cells. The codes before kCellOps are faster ways to the same bits.
struct Operation {
  enum Code : std::uint8_t {
    kCopy,        ///< `(bits & keep) ^ flip`, which is also neg and abs of floats.
    kFill,        ///< `flip`, with no source.
    kIntegerNeg,  ///< `flip` marks the top bit of each integer.
    kIntegerAbs,
    kFloatCast,   ///< From 32 bits or fewer to float16, bfloat16 or float32, and then as kCopy.
    kCellOps,     ///< `cell_ops`, and then a cast to `to` unless they end there.
    kLowNibbles,  ///< kCopy, for those cells of packed fp4 that land in the low half of a byte.
    kHighNibbles,
  };

  friend bool operator==(const Operation&, const Operation&) = default;

  /// Whether neighbouring cells can be moved as one word.
  RESTRIDE_HOST_DEVICE bool takes_words() const { return code <= kIntegerAbs; }

  RESTRIDE_HOST_DEVICE bool takes_nibbles() const { return code >= kLowNibbles; }

  /// kFill, or the same for nibbles.
  RESTRIDE_HOST_DEVICE bool fills() const { return keep == 0; }

  /// The pattern of one cell, repeated.
  std::uint64_t keep = ~std::uint64_t{0};
  std::uint64_t flip = 0;
  CellOps cell_ops;
  Code code = kCopy;
  DType::Kind from = DType::kUInt8;
  DType::Kind to = DType::kUInt8;
  /// The sizes of the smallest part of a cell that can be moved alone: a byte for a plain copy, and
  /// half of a complex number for neg. In a Transfer, "cell" means such a part.
  std::uint8_t src_size = 1;
  std::uint8_t dst_size = 1;
};

/// For cells of `from` that take `cell_ops` and are then cast to `to`. Packed fp4 gives
/// kLowNibbles.
Operation operation_of(DType from, const CellOps& cell_ops, DType to);

/// The same for numbers that must be seen one by one: kFloatCast or kCellOps.
Operation number_operation_of(DType from, const CellOps& cell_ops, DType to);

/// kFill if the cell repeats a pattern of 8 bytes or fewer, and otherwise a plain copy.
Operation operation_of(Span<unsigned char> constant, DType dtype);

}  // namespace restride::cuda

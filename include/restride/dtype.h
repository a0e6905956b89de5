#pragma once

#include <cstdint>
#include <string>

#include "restride/export.h"

namespace restride {

/// The type of a tensor's cells: `DType::kFloat32`, or `DType::opaque(12)` for cells that are only
/// moved. Casts exist between all types from kBool to kFloat8E8M0Fnu, and between float32 or
/// bfloat16 and kFloat4Pair or kFloat4Packed.
class RESTRIDE_API DType {
 public:
  enum Kind : std::uint8_t {
    kBool,
    kInt8,
    kInt16,
    kInt32,
    kInt64,
    kUInt8,
    kUInt16,
    kUInt32,
    kUInt64,
    kFloat16,
    kBFloat16,
    kFloat32,
    kFloat64,
    kComplex64,
    kComplex128,
    kFloat8E4M3Fn,
    kFloat8E4M3Fnuz,
    kFloat8E5M2,
    kFloat8E5M2Fnuz,
    kFloat8E8M0Fnu,
    kFloat8E4M3,
    kFloat8E3M4,
    kFloat8E4M3B11Fnuz,
    kFloat6E2M3Fn,  ///< One value in the low bits of each byte, as are the next two.
    kFloat6E3M2Fn,
    kFloat4E2M1Fn,
    kFloat4Pair,    ///< One cell is a byte that holds two e2m1 values.
    kFloat4Packed,  ///< One cell is an e2m1 value, two to a byte, the first in the low bits.
    kOpaque,
  };

  /// `kind` is any but kOpaque, which needs a size.
  constexpr DType(Kind kind = kFloat32) : kind_(kind), size_(size_of(kind)) {}

  /// Cells of 0 to 2^31 - 1 bytes.
  static DType opaque(std::int64_t bytes);

  constexpr Kind kind() const { return kind_; }

  /// The size of a cell in the unit of strides: bytes, but half-bytes for kFloat4Packed.
  constexpr std::int64_t size() const { return size_; }

  /// NumPy's name for the type, such as "float32".
  std::string name() const;

  friend constexpr bool operator==(DType, DType) = default;

 private:
  static constexpr std::int32_t size_of(Kind kind) {
    switch (kind) {
      case kInt16:
      case kUInt16:
      case kFloat16:
      case kBFloat16: return 2;
      case kInt32:
      case kUInt32:
      case kFloat32: return 4;
      case kInt64:
      case kUInt64:
      case kFloat64:
      case kComplex64: return 8;
      case kComplex128: return 16;
      default: return 1;
    }
  }

  Kind kind_;
  std::int32_t size_;
};

}  // namespace restride

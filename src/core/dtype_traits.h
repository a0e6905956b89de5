#pragma once

#include "restride/dtype.h"

// Marks what device code calls too.
#ifdef __CUDACC__
#define RESTRIDE_HOST_DEVICE __host__ __device__
#else
#define RESTRIDE_HOST_DEVICE
#endif

namespace restride {

RESTRIDE_HOST_DEVICE constexpr bool is_signed_integer(DType::Kind kind) {
  return kind >= DType::kInt8 && kind <= DType::kInt64;
}

RESTRIDE_HOST_DEVICE constexpr bool is_unsigned_integer(DType::Kind kind) {
  return kind >= DType::kUInt8 && kind <= DType::kUInt64;
}

RESTRIDE_HOST_DEVICE constexpr bool is_integer(DType::Kind kind) {
  return is_signed_integer(kind) || is_unsigned_integer(kind);
}

RESTRIDE_HOST_DEVICE constexpr bool is_complex(DType::Kind kind) {
  return kind == DType::kComplex64 || kind == DType::kComplex128;
}

/// These have no negative zero: its bit pattern is their one NaN.
RESTRIDE_HOST_DEVICE constexpr bool is_fnuz(DType::Kind kind) {
  return kind == DType::kFloat8E4M3Fnuz || kind == DType::kFloat8E5M2Fnuz ||
         kind == DType::kFloat8E4M3B11Fnuz;
}

RESTRIDE_HOST_DEVICE constexpr bool is_castable(DType::Kind kind) {
  return kind <= DType::kFloat8E8M0Fnu;
}

/// Whether the type casts to and from fp4 that lies two values to a byte.
constexpr bool casts_with_float4(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kBFloat16;
}

/// Whether there is a cast that keeps the shape. Those of kFloat4Pair do not.
constexpr bool has_cast(DType from, DType to) {
  if (from == to) return true;
  if (from == DType::kFloat4Packed) return casts_with_float4(to);
  if (to == DType::kFloat4Packed) return casts_with_float4(from);
  return is_castable(from.kind()) && is_castable(to.kind());
}

/// The type of a complex number's parts; any other type itself.
RESTRIDE_HOST_DEVICE constexpr DType::Kind real_kind(DType::Kind kind) {
  if (kind == DType::kComplex64) return DType::kFloat32;
  return kind == DType::kComplex128 ? DType::kFloat64 : kind;
}

/// The sign bits in the last byte of a float, or of each part of a complex one. 0 for other types.
RESTRIDE_HOST_DEVICE constexpr unsigned sign_bits(DType::Kind kind) {
  switch (kind) {
    case DType::kBool:
    case DType::kFloat8E8M0Fnu:
    case DType::kOpaque: return 0;
    case DType::kFloat6E2M3Fn:
    case DType::kFloat6E3M2Fn: return 0x20;
    case DType::kFloat4E2M1Fn:
    case DType::kFloat4Packed: return 0x08;
    case DType::kFloat4Pair: return 0x88;
    default: return is_integer(kind) ? 0 : 0x80;
  }
}

/// Offsets and strides of packed fp4 count half-bytes.
constexpr int units_per_byte(DType dtype) { return dtype == DType::kFloat4Packed ? 2 : 1; }

/// The bytes that hold `cells` dense cells.
constexpr std::int64_t bytes_of(DType dtype, std::int64_t cells) {
  return dtype == DType::kFloat4Packed ? (cells + 1) / 2 : cells * dtype.size();
}

}  // namespace restride

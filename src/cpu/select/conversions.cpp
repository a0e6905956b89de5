#include "cpu/select/conversions.h"

#include <algorithm>
#include <utility>

#include "cpu/kernel_set.h"
#include "cpu/select/scalar_kernels.h"

namespace restride::cpu {
namespace {

/// The signed floats that lie in the low bits of one byte.
bool is_byte_float(DType::Kind kind) {
  return kind >= DType::kFloat8E4M3Fn && kind <= DType::kFloat4Pair &&
         kind != DType::kFloat8E8M0Fnu;
}

bool is_small_float(DType::Kind kind) {
  return kind == DType::kFloat16 || kind == DType::kBFloat16 || is_byte_float(kind);
}

SmallFloat small_float_of(DType::Kind kind) {
  const Minifloat format = minifloat_of(kind);
  constexpr std::uint64_t kPositiveNan = 0x7ff8000000000000;
  return {static_cast<std::uint32_t>(format.mantissa_bits),
          static_cast<std::uint32_t>(format.bias),
          static_cast<std::uint32_t>(format.exponent_bits + format.mantissa_bits),
          format.max_finite(),
          format.max_finite() + (format.specials == Minifloat::kFinite ? 0 : 1),
          encode(format, kPositiveNan),
          format.specials == Minifloat::kIeee,
          format.specials != Minifloat::kFnuz};
}

Masks masks_of_integer_neg(std::int64_t cell_bytes) {
  Masks masks = {};
  for (std::int64_t i = 0; i < std::ssize(masks.keep); ++i) {
    masks.top[i] = (i + 1) % cell_bytes == 0 ? 0x80 : 0;
    masks.keep[i] = masks.flip[i] = ~masks.top[i];
    masks.add[i] = i % cell_bytes == 0 ? 1 : 0;
  }
  masks.granule_bytes = cell_bytes;
  return masks;
}

/// Nothing, unless the operations only flip or clear sign bits, or negate an integer.
std::optional<Masks> masks_for(const CellOps& cell_ops, DType dtype) {
  const DType::Kind kind = dtype.kind();
  if (is_integer(kind) && cell_ops.size() == 1 && cell_ops.begin()->action == CellOp::kNeg) {
    return masks_of_integer_neg(dtype.size());
  }
  for (const CellOp cell_op : cell_ops) {
    if (!is_sign_op(cell_op, kind)) return std::nullopt;
  }
  const auto [keep, flip] = sign_masks_of(cell_ops, kind);
  Masks masks = {};
  masks.granule_bytes = 1;
  std::fill(std::begin(masks.keep), std::end(masks.keep), 0xff);
  const std::int64_t number_bytes = DType(real_kind(kind)).size();
  for (std::int64_t i = number_bytes - 1; i < std::ssize(masks.keep); i += number_bytes) {
    masks.keep[i] = keep;
    masks.flip[i] = flip;
  }
  return masks;
}

Finish finish_of_cast(DType::Kind from, DType::Kind to) {
  if (from == DType::kFloat32 && to == DType::kFloat16) return Finish::kFloatToHalf;
  if (from == DType::kFloat32 && to == DType::kBFloat16) return Finish::kFloatToBFloat;
  if (to != DType::kFloat32) return Finish::kNone;
  switch (from) {
    case DType::kUInt8: return Finish::kUInt8ToFloat;
    case DType::kInt8: return Finish::kInt8ToFloat;
    case DType::kUInt16: return Finish::kUInt16ToFloat;
    case DType::kInt16: return Finish::kInt16ToFloat;
    case DType::kFloat16: return Finish::kHalfToFloat;
    case DType::kBFloat16: return Finish::kBFloatToFloat;
    case DType::kInt32: return Finish::kInt32ToFloat;
    case DType::kFloat64: return Finish::kDoubleToFloat;
    default: return Finish::kNone;
  }
}

/// Collects the kernels for one cell operation after another.
class CellKernelList {
 public:
  void add(CellOp cell_op, DType dtype) {
    const DType::Kind kind = dtype.kind();
    if (is_sign_op(cell_op, kind)) {
      CellOps alone;
      alone.push(cell_op);
      push(kernels().rows(RowsVariant::kMasked, kAnyRowBytes), kind, kind).parameters.masks =
          masks_for(alone, dtype).value_or(Masks{});
    } else if (needs_scalar(cell_op, kind)) {
      push(scalar_cell_kernel, kind, cell_op.result).parameters.scalar = {cell_op, kind};
    } else if (cell_op.action == CellOp::kCast) {
      add_cast(kind, cell_op.result);
    } else {
      push((cell_op.action == CellOp::kNeg ? kernels().negate
                                           : kernels().absolute)(cell_type_of(kind)),
           kind, kind);
    }
  }

  std::vector<CellKernel> cell_kernels;

 private:
  static bool needs_scalar(CellOp cell_op, DType::Kind kind) {
    return kind == DType::kFloat8E8M0Fnu || cell_op.result == DType::kFloat8E8M0Fnu ||
           (is_complex(kind) && (cell_op.action == CellOp::kAbs || cell_op.result == DType::kBool));
  }

  CellKernel& push(Kernel kernel, DType from, DType to) {
    return cell_kernels.emplace_back(CellKernel{kernel, from.size(), to.size()});
  }

  void add_cast(DType::Kind from, DType::Kind to) {
    if (from == to) return;
    const auto cast = kernels().cast;
    if (is_complex(from) && is_complex(to)) {
      push(cast(cell_type_of(real_kind(from)), cell_type_of(real_kind(to))), from, to)
          .numbers_per_cell = 2;
    } else if (is_complex(from)) {
      // A complex64's real part is the low half of a uint64.
      push(from == DType::kComplex64 ? cast(CellType::kUInt64, CellType::kUInt32)
                                     : cast(CellType::kComplex128, CellType::kFloat64),
           from, real_kind(from));
      add_cast(real_kind(from), to);
    } else if (is_complex(to)) {
      add_cast(from, real_kind(to));
      push(to == DType::kComplex64 ? cast(CellType::kUInt32, CellType::kUInt64)
                                   : cast(CellType::kFloat64, CellType::kComplex128),
           real_kind(to), to);
    } else if (from == DType::kFloat16 && to == DType::kFloat64) {
      add_cast(from, DType::kFloat32);
      push(cast(CellType::kFloat32InTransit, CellType::kFloat64), DType::kFloat32, to);
    } else if (from == DType::kFloat64 && to == DType::kFloat16) {
      push(cast(CellType::kFloat64, CellType::kFloat32InTransit), from, DType::kFloat32);
      add_cast(DType::kFloat32, to);
    } else if (const Kernel direct = cast(cell_type_of(from), cell_type_of(to))) {
      CellKernel& added = push(direct, from, to);
      if (is_byte_float(from) || is_byte_float(to)) {
        added.parameters.format = small_float_of(is_byte_float(from) ? from : to);
      }
    } else {
      const DType::Kind between =
          is_small_float(from) || is_small_float(to) ? DType::kFloat32 : DType::kUInt8;
      add_cast(from, between);
      add_cast(between, to);
    }
  }
};

}  // namespace

CellType cell_type_of(DType::Kind kind) {
  switch (kind) {
    case DType::kBool: return CellType::kBool;
    case DType::kInt8: return CellType::kInt8;
    case DType::kInt16: return CellType::kInt16;
    case DType::kInt32: return CellType::kInt32;
    case DType::kInt64: return CellType::kInt64;
    case DType::kUInt8: return CellType::kUInt8;
    case DType::kUInt16: return CellType::kUInt16;
    case DType::kUInt32: return CellType::kUInt32;
    case DType::kUInt64: return CellType::kUInt64;
    case DType::kFloat16: return CellType::kFloat16;
    case DType::kBFloat16: return CellType::kBFloat16;
    case DType::kFloat32: return CellType::kFloat32;
    case DType::kFloat64: return CellType::kFloat64;
    default: return CellType::kFloat8;
  }
}

Conversion make_conversion(const CellOps& cell_ops, DType dtype) {
  CellKernelList list;
  DType current = dtype;
  for (const CellOp cell_op : cell_ops) {
    list.add(cell_op, current);
    current = cell_op.result;
  }
  std::int64_t all_cell_bytes = dtype.size();
  for (const CellKernel& cell_kernel : list.cell_kernels) all_cell_bytes += cell_kernel.dst_bytes;
  const std::optional<Masks> masks = masks_for(cell_ops, dtype);
  Finish finish = Finish::kNone;
  if (masks) {
    finish = is_integer(dtype.kind()) ? Finish::kCarryingMasks : Finish::kMasks;
  } else if (cell_ops.size() == 1 && cell_ops.begin()->action == CellOp::kCast) {
    finish = finish_of_cast(dtype.kind(), current.kind());
  }
  return {cell_ops, dtype, masks, finish, std::move(list.cell_kernels), all_cell_bytes};
}

}  // namespace restride::cpu

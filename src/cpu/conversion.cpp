#include "cpu/conversion.h"

#include <algorithm>
#include <cstring>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

bool is_float8(DType::Kind kind) {
  return kind >= DType::kFloat8E4M3Fn && kind <= DType::kFloat8E4M3B11Fnuz &&
         kind != DType::kFloat8E8M0Fnu;
}

bool is_small_float(DType::Kind kind) {
  return kind == DType::kFloat16 || kind == DType::kBFloat16 || is_float8(kind);
}

/// For the real types that have vector kernels.
Cell cell_of(DType::Kind kind) {
  switch (kind) {
    case DType::kBool: return Cell::kBool;
    case DType::kInt8: return Cell::kInt8;
    case DType::kInt16: return Cell::kInt16;
    case DType::kInt32: return Cell::kInt32;
    case DType::kInt64: return Cell::kInt64;
    case DType::kUInt8: return Cell::kUInt8;
    case DType::kUInt16: return Cell::kUInt16;
    case DType::kUInt32: return Cell::kUInt32;
    case DType::kUInt64: return Cell::kUInt64;
    case DType::kFloat16: return Cell::kFloat16;
    case DType::kBFloat16: return Cell::kBFloat16;
    case DType::kFloat32: return Cell::kFloat32;
    case DType::kFloat64: return Cell::kFloat64;
    default: return Cell::kFloat8;
  }
}

SmallFloat small_float_of(DType::Kind kind) {
  const Minifloat format = minifloat_of(kind);
  constexpr std::uint64_t kPositiveNan = 0x7ff8000000000000;
  return {static_cast<std::uint32_t>(format.mantissa_bits),
          static_cast<std::uint32_t>(format.bias),
          7,
          format.max_finite(),
          encode(format, kPositiveNan),
          format.specials == Minifloat::kIeee,
          format.specials != Minifloat::kFnuz};
}

std::optional<Masks> masks_for(const CellOps& cell_ops, DType dtype) {
  const DType::Kind kind = dtype.kind();
  const auto signs = static_cast<unsigned char>(sign_bits(kind));
  unsigned char keep = 0xff;
  unsigned char flip = 0;
  for (const CellOp cell_op : cell_ops) {
    if (!is_sign_op(cell_op, kind)) return std::nullopt;
    flip = cell_op.action == CellOp::kNeg ? flip ^ signs : 0;
    if (cell_op.action == CellOp::kAbs) keep = ~signs;
  }
  Masks masks = {};
  std::fill(std::begin(masks.keep), std::end(masks.keep), 0xff);
  const std::int64_t part_bytes = DType(real_kind(kind)).size();
  for (std::int64_t i = part_bytes - 1; i < std::ssize(masks.keep); i += part_bytes) {
    masks.keep[i] = keep;
    masks.flip[i] = flip;
  }
  return masks;
}

void run_scalar_step(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto [cell_op, kind] = *static_cast<const Stage::ScalarStep*>(parameters);
  for (std::int64_t plane = 0; plane < box.planes.count; ++plane) {
    for (std::int64_t row = 0; row < box.rows.count; ++row) {
      char* to = dst + plane * box.planes.dst_step + row * box.rows.dst_step;
      const char* from = src + plane * box.planes.src_step + row * box.rows.src_step;
      for (std::int64_t i = 0; i < box.row.count; ++i) {
        unsigned char cell[kMaxNumberBytes];
        std::memcpy(cell, from + i * box.row.src_step, box.row.src_step);
        apply_cell_op(cell_op, kind, box.row.src_step, cell);
        std::memcpy(to + i * box.row.dst_step, cell, box.row.dst_step);
      }
    }
  }
}

class StageList {
 public:
  void add(CellOp cell_op, DType dtype) {
    const DType::Kind kind = dtype.kind();
    if (is_sign_op(cell_op, kind)) {
      CellOps alone;
      alone.push(cell_op);
      push(kernels().rows(RowsVariant::kMasked, kAnyRowBytes), kind, kind).parameters.masks =
          masks_for(alone, dtype).value_or(Masks{});
    } else if (needs_scalar(cell_op, kind)) {
      push(run_scalar_step, kind, cell_op.result).parameters.scalar = {cell_op, kind};
    } else if (cell_op.action == CellOp::kCast) {
      add_cast(kind, cell_op.result);
    } else {
      push((cell_op.action == CellOp::kNeg ? kernels().negate : kernels().absolute)(cell_of(kind)),
           kind, kind);
    }
  }

  std::vector<Stage> stages;

 private:
  static bool needs_scalar(CellOp cell_op, DType::Kind kind) {
    return kind == DType::kFloat8E8M0Fnu || cell_op.result == DType::kFloat8E8M0Fnu ||
           (is_complex(kind) && (cell_op.action == CellOp::kAbs || cell_op.result == DType::kBool));
  }

  Stage& push(Kernel kernel, DType from, DType to) {
    return stages.emplace_back(Stage{kernel, from.size(), to.size()});
  }

  void add_cast(DType::Kind from, DType::Kind to) {
    if (from == to) return;
    const auto cast = kernels().cast;
    if (is_complex(from) && is_complex(to)) {
      push(cast(cell_of(real_kind(from)), cell_of(real_kind(to))), from, to).parts = 2;
    } else if (is_complex(from)) {
      // A complex64's real part is the low half of a uint64.
      push(from == DType::kComplex64 ? cast(Cell::kUInt64, Cell::kUInt32)
                                     : cast(Cell::kComplex128, Cell::kFloat64),
           from, real_kind(from));
      add_cast(real_kind(from), to);
    } else if (is_complex(to)) {
      add_cast(from, real_kind(to));
      push(to == DType::kComplex64 ? cast(Cell::kUInt32, Cell::kUInt64)
                                   : cast(Cell::kFloat64, Cell::kComplex128),
           real_kind(to), to);
    } else if (from == DType::kFloat16 && to == DType::kFloat64) {
      add_cast(from, DType::kFloat32);
      push(cast(Cell::kFloat32InTransit, Cell::kFloat64), DType::kFloat32, to);
    } else if (from == DType::kFloat64 && to == DType::kFloat16) {
      push(cast(Cell::kFloat64, Cell::kFloat32InTransit), from, DType::kFloat32);
      add_cast(DType::kFloat32, to);
    } else if (const Kernel direct = cast(cell_of(from), cell_of(to))) {
      Stage& stage = push(direct, from, to);
      if (is_float8(from) || is_float8(to)) {
        stage.parameters.format = small_float_of(is_float8(from) ? from : to);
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

Conversion::Conversion(const CellOps& cell_ops, DType dtype)
    : cell_ops(cell_ops),
      dtype(dtype),
      masks(masks_for(cell_ops, dtype)),
      widens_to_float((dtype == DType::kUInt8 || dtype == DType::kUInt16) && cell_ops.size() == 1 &&
                      cell_ops.begin()->result == DType::kFloat32),
      all_cell_bytes(dtype.size()) {
  StageList list;
  for (const CellOp cell_op : cell_ops) {
    list.add(cell_op, dtype);
    dtype = cell_op.result;
  }
  stages = std::move(list.stages);
  for (const Stage& stage : stages) all_cell_bytes += stage.dst_bytes;
}

}  // namespace restride::cpu

#include "ascend/vector_program.h"

#include <algorithm>
#include <utility>

#include "core/dtype_traits.h"
#include "core/fail.h"

// Signs are changed with integer instructions. That keeps the bits of a NaN, and serves bfloat16
// and the 8-bit floats, which A2 cannot compute with.

namespace restride::ascend {
namespace {

/// A step on bytes takes the most: nine ops, for abs.
static_assert(kMaxVectorOps >= 9 * CellOps::kCapacity);

bool is_cast_float(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 || dtype == DType::kFloat32;
}

class Compiler {
 public:
  Compiler(std::string_view op, const Chip& chip, DType dtype) : op_(op), chip_(chip) {
    program_.narrowest_cell_bytes = dtype.size();
    become(dtype);
  }

  void add(CellOp cell_op) {
    if (cell_op.action == CellOp::kCast) return cast(cell_op.result);
    if (cell_op.action == CellOp::kAbs && is_unsigned_integer(dtype_.kind())) return;
    const std::int64_t lane_bytes = DType(real_kind(dtype_.kind())).size();
    if (!can_change_sign(cell_op, lane_bytes)) {
      fail(ErrorKind::kType, op_, cell_op.action == CellOp::kNeg ? "neg" : "abs", " of ", dtype_,
           " is not supported on ", chip_.name);
    }
    if (lane_bytes == 1) return change_sign_of_bytes(cell_op);
    change_sign(cell_op, lane_bytes, here());
  }

  VectorProgram finish() && { return std::move(program_); }

 private:
  std::uint8_t here() const { return program_.result_half; }
  std::uint8_t spare() const { return 1 - here(); }

  void become(DType dtype) {
    dtype_ = dtype;
    program_.narrowest_cell_bytes = std::min(program_.narrowest_cell_bytes, dtype.size());
    program_.widest_cell_bytes = std::max(program_.widest_cell_bytes, dtype.size());
  }

  void emit(Opcode code, std::uint8_t source, std::uint8_t target, std::uint32_t operand = 0) {
    program_.ops.push_back(
        {code, source, target, static_cast<std::uint8_t>(dtype_.size()), operand});
    program_.uses_both_halves |= target != 0;
  }

  bool can_change_sign(CellOp cell_op, std::int64_t lane_bytes) const {
    const DType::Kind kind = dtype_.kind();
    if (lane_bytes == 8 && (cell_op.action == CellOp::kAbs || !chip_.has_64_bit_lanes))
      return false;
    if (is_integer(kind)) return cell_op.action == CellOp::kNeg || lane_bytes > 1;
    return is_sign_op(cell_op, kind) && sign_bits(kind) == 0x80;
  }

  void change_sign(CellOp cell_op, std::int64_t lane_bytes, std::uint8_t half) {
    // An opcode for wider lanes follows the one for 16 bits.
    const auto sized = [&](Opcode for_16_bits) {
      return static_cast<Opcode>(static_cast<int>(for_16_bits) + lane_bytes / 4);
    };
    const bool integer = is_integer(dtype_.kind());
    if (cell_op.action == CellOp::kNeg) {
      emit(sized(integer ? Opcode::kNegate16 : Opcode::kFlipSign16), half, half);
    } else if (integer) {
      emit(sized(Opcode::kNegate16), half, spare());
      emit(sized(Opcode::kMax16), spare(), half);
    } else {
      emit(sized(Opcode::kShiftLeft16), half, half, 1);
      emit(sized(Opcode::kShiftRight16), half, half, 1);
    }
  }

  /// A2 has no 8-bit lanes, so each byte of a 16-bit lane becomes the top of a lane of its own.
  void change_sign_of_bytes(CellOp cell_op) {
    emit(Opcode::kShiftLeft16, here(), spare(), 8);
    emit(Opcode::kShiftRight16, here(), here(), 8);
    emit(Opcode::kShiftLeft16, here(), here(), 8);
    change_sign(cell_op, 2, here());
    change_sign(cell_op, 2, spare());
    emit(Opcode::kShiftRight16, spare(), spare(), 8);
    emit(Opcode::kOr16, spare(), here());
  }

  /// Only the last op of a cast can round.
  void cast(DType result) {
    const bool from_byte = dtype_ == DType::kInt8 || dtype_ == DType::kUInt8;
    if (!is_cast_float(result) || !(from_byte || is_cast_float(dtype_))) {
      fail(ErrorKind::kType, op_, "the cast from ", dtype_, " to ", result, " is not supported on ",
           chip_.name);
    }
    if (from_byte) {
      convert(dtype_ == DType::kInt8 ? Opcode::kInt8ToHalf : Opcode::kUInt8ToHalf, DType::kFloat16);
    }
    if (dtype_ != result && dtype_ != DType::kFloat32) {
      convert(dtype_ == DType::kFloat16 ? Opcode::kHalfToFloat : Opcode::kBFloat16ToFloat,
              DType::kFloat32);
    }
    if (dtype_ != result) {
      convert(result == DType::kFloat16 ? Opcode::kFloatToHalf : Opcode::kFloatToBFloat16, result);
    }
  }

  void convert(Opcode code, DType result) {
    emit(code, here(), spare());
    program_.result_half = spare();
    become(result);
  }

  std::string_view op_;
  const Chip& chip_;
  DType dtype_;
  VectorProgram program_;
};

}  // namespace

VectorProgram compile_cell_ops(std::string_view op, const Chip& chip, DType dtype,
                               const CellOps& cell_ops) {
  Compiler compiler(op, chip, dtype);
  for (const CellOp cell_op : cell_ops) compiler.add(cell_op);
  return std::move(compiler).finish();
}

VectorProgram compile_fill(std::int64_t cell_bytes, std::uint32_t word) {
  return {.ops = {{Opcode::kFill32, 0, 0, static_cast<std::uint8_t>(cell_bytes), word}},
          .narrowest_cell_bytes = cell_bytes,
          .widest_cell_bytes = cell_bytes};
}

VectorProgram compile_nibble_shift() {
  // A lane wants the values 1 to 4. Half 0 has 0 to 3, and half 1 has 2 to 5.
  return {.ops = {{Opcode::kShiftLeft16, 0, 0, 1, 8},
                  {Opcode::kShiftRight16, 0, 0, 1, 12},
                  {Opcode::kShiftLeft16, 1, 1, 1, 4},
                  {Opcode::kOr16, 1, 0, 1, 0}},
          .uses_both_halves = true,
          .narrowest_cell_bytes = 1,
          .widest_cell_bytes = 1};
}

}  // namespace restride::ascend

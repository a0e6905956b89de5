#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>

#include "core/number.h"

namespace restride {

/// One thing done to a cell on its way from the source to the output.
struct CellOp {
  enum Action : std::uint8_t { kNeg, kAbs, kCast };

  friend bool operator==(CellOp, CellOp) = default;

  Action action;
  DType::Kind result;
};

/// A short list of cell operations. It cannot be one function: float32 to float16 and back is no
/// identity.
class CellOps {
 public:
  static constexpr std::size_t kCapacity = 7;

  RESTRIDE_HOST_DEVICE std::size_t size() const { return size_; }
  RESTRIDE_HOST_DEVICE bool empty() const { return size_ == 0; }
  RESTRIDE_HOST_DEVICE const CellOp* begin() const { return cell_ops_; }
  RESTRIDE_HOST_DEVICE const CellOp* end() const { return cell_ops_ + size_; }

  /// Appends an operation, or cancels it against the last one. The list must not be full.
  void push(CellOp cell_op);

  friend bool operator==(const CellOps&, const CellOps&) = default;

 private:
  CellOp cell_ops_[kCapacity] = {};
  std::uint8_t size_ = 0;
};

/// As "neg, to float16".
void append(std::string& text, const CellOps& cell_ops);

/// Any sequence of neg and abs turns the last byte of a float into `(byte & keep) ^ flip`. For a
/// float32, abs and then neg give `keep` 0x7f and `flip` 0x80.
struct SignMasks {
  /// Appends a neg or an abs of a float of this kind.
  RESTRIDE_HOST_DEVICE void add(CellOp::Action action, DType::Kind kind) {
    if (action == CellOp::kAbs) keep = ~sign_bits(kind);
    flip = action == CellOp::kNeg ? flip ^ sign_bits(kind) : 0;
  }

  unsigned char keep = 0xff;
  unsigned char flip = 0;
};

/// The masks of every neg and abs among the operations, for floats of this kind.
SignMasks sign_masks_of(const CellOps& cell_ops, DType::Kind kind);

/// No cell that takes a CellOp is wider.
inline constexpr std::int64_t kMaxNumberBytes = 16;

/// Replaces the complex number in `cell` by its absolute value.
template <class Real>
RESTRIDE_HOST_DEVICE void take_complex_abs(unsigned char* cell) {
  const auto real = load_unaligned<Real>(cell);
  const auto imag = load_unaligned<Real>(cell + sizeof(Real));
  // In NumPy and PyTorch an infinity beats any NaN, but hypot() lets a signalling one win.
  const bool is_infinite = std::isinf(real) || std::isinf(imag);
  store_unaligned(cell, is_infinite ? Real{INFINITY} : std::hypot(real, imag));
}

/// Applies `cell_op` to the cell of type `kind` and `size` bytes in `cell`, which has room for
/// kMaxNumberBytes.
RESTRIDE_HOST_DEVICE inline void apply_cell_op(CellOp cell_op, DType::Kind kind, std::int64_t size,
                                               unsigned char* cell) {
  if (cell_op.action == CellOp::kCast)
    return store_number(cell_op.result, load_number(kind, cell), cell);
  if (is_integer(kind)) {
    Number number = load_number(kind, cell);
    if (cell_op.action == CellOp::kNeg || (is_signed_integer(kind) && number.real >> 63 != 0)) {
      number.real = 0 - number.real;
    }
    return store_number(kind, number, cell);
  }
  if (cell_op.action == CellOp::kAbs && is_complex(kind)) {
    return kind == DType::kComplex64 ? take_complex_abs<float>(cell)
                                     : take_complex_abs<double>(cell);
  }
  if (is_fnuz(kind) && (cell[0] & 0x7f) == 0) return;
  SignMasks masks;
  masks.add(cell_op.action, kind);
  const std::int64_t part = is_complex(kind) ? size / 2 : size;
  for (std::int64_t last = part - 1; last < size; last += part) {
    cell[last] = (cell[last] & masks.keep) ^ masks.flip;
  }
}

/// Whether the operation only flips or clears sign bits.
constexpr bool is_sign_op(CellOp cell_op, DType::Kind kind) {
  return cell_op.action != CellOp::kCast && cell_op.result == kind && sign_bits(kind) != 0 &&
         !is_fnuz(kind);
}

}  // namespace restride

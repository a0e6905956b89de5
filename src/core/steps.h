#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>

#include "core/number.h"

namespace restride {

/// One thing done to a cell on its way from the source to the output.
struct Step {
  enum Op : std::uint8_t { kNeg, kAbs, kCast };

  friend bool operator==(Step, Step) = default;

  Op op;
  DType::Kind result;
};

/// A short list of steps. It cannot be one function: float32 to float16 and back is no identity.
class Steps {
 public:
  static constexpr std::size_t kCapacity = 7;

  RESTRIDE_HOST_DEVICE std::size_t size() const { return size_; }
  RESTRIDE_HOST_DEVICE bool empty() const { return size_ == 0; }
  RESTRIDE_HOST_DEVICE const Step* begin() const { return steps_; }
  RESTRIDE_HOST_DEVICE const Step* end() const { return steps_ + size_; }

  /// Appends a step, or cancels it against the last one. The list must not be full.
  void push(Step step);

  friend bool operator==(const Steps&, const Steps&) = default;

 private:
  Step steps_[kCapacity] = {};
  std::uint8_t size_ = 0;
};

/// As "neg, to float16".
void append(std::string& text, const Steps& steps);

/// No cell that takes steps is wider.
inline constexpr std::int64_t kMaxNumberBytes = 16;

/// Applies `step` to the cell of type `kind` and `size` bytes in `cell`, which has room for
/// kMaxNumberBytes.
RESTRIDE_HOST_DEVICE inline void apply_step(Step step, DType::Kind kind, std::int64_t size,
                                            unsigned char* cell) {
  if (step.op == Step::kCast) return store_number(step.result, load_number(kind, cell), cell);
  if (is_integer(kind)) {
    Number number = load_number(kind, cell);
    if (step.op == Step::kNeg || (is_signed_integer(kind) && number.real >> 63 != 0)) {
      number.real = 0 - number.real;
    }
    return store_number(kind, number, cell);
  }
  if (step.op == Step::kAbs && kind == DType::kComplex64) {
    return store_unaligned(cell,
                           hypotf(load_unaligned<float>(cell), load_unaligned<float>(cell + 4)));
  }
  if (step.op == Step::kAbs && kind == DType::kComplex128) {
    return store_unaligned(cell,
                           hypot(load_unaligned<double>(cell), load_unaligned<double>(cell + 8)));
  }
  if (is_fnuz(kind) && (cell[0] & 0x7f) == 0) return;
  const std::int64_t part = is_complex(kind) ? size / 2 : size;
  for (std::int64_t last = part - 1; last < size; last += part) {
    cell[last] =
        step.op == Step::kNeg ? cell[last] ^ sign_bits(kind) : cell[last] & ~sign_bits(kind);
  }
}

/// Whether the step only flips or clears sign bits.
constexpr bool is_sign_step(Step step, DType::Kind kind) {
  return step.op != Step::kCast && step.result == kind && sign_bits(kind) != 0 && !is_fnuz(kind);
}

}  // namespace restride

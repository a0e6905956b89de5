#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/arguments.h"

// A slice is the part of a piece that one block moves, in a form that is cheap to index. Its items
// are numbered from 0, and on either side item i lies at
//
//   first + i * step + sum(q[k + 1] * delta[k]),   q[0] = i,
//                                                  q[k + 1] = (q[k] + start[k]) / count[k]
//
// so q[k + 1] is how often loop k has wrapped since the first item. All of these are below 2^16,
// and one 32-bit multiplication divides exactly, however large the tensor is.

namespace restride::cuda {

/// What changes when one loop wraps.
struct Carry {
  /// A longer loop wraps once at most, so it can pass for one of this length.
  static constexpr std::int64_t kMaxCount = 2 * kMaxBlockBytes;

  /// A little over 2^32 / count: the high half of its product with x < 2^16 is x / count.
  RESTRIDE_HOST_DEVICE static std::uint32_t multiplier_of(std::uint32_t count) {
    return static_cast<std::uint32_t>(0x1.00001p32F * (1.0F / static_cast<float>(count))) + 1;
  }

  std::uint16_t start;
  std::uint16_t count;
  std::uint32_t multiplier;
  std::int64_t src_delta;
  std::int64_t dst_delta;
};

struct Slice {
  enum Mover : std::uint8_t {
    kVector,  ///< Items of 16 bytes,
    kWide,    ///< of 8,
    kNarrow,  ///< and of 4, 2 or 1.
    kSpread,  ///< Loads 4 bytes, and stores them in parts that lie `part_step` apart.
    kAny,     ///< One item per lane: misaligned, beyond 32-bit offsets, or with a rare operation.
    // For addends.
    kAddCells,    ///< Floats, with the loads of several cells in flight,
    kAddRepeats,  ///< or with those of several repeats of one cell.
    kAddAny,
  };

  RESTRIDE_HOST_DEVICE bool adds() const { return mover >= kAddCells; }

  Operation operation;
  Address src;
  Address dst;
  std::int64_t src_step;
  std::int64_t dst_step;
  /// For an addend: its terms, and the sign of the stage's first total.
  const Terms* terms;
  Address signs;
  std::uint16_t part_step;
  std::uint8_t first_carry;
  std::uint8_t carry_count;
  Mover mover;
  /// The bytes of one load, and of one store.
  std::uint8_t src_size;
  std::uint8_t dst_size;
};

/// A block's shared memory.
struct Shared {
  /// The slices that empty the stage come after those that fill it: a head, a body and a tail.
  static constexpr int kFlush = kLanes;
  static constexpr int kFlushSlices = 3;
  /// Only a box's flush has loops, and each of them has two iterations or more.
  static constexpr int kFlushCarries = 14;
  static_assert(kMaxBlockBytes <= 1 << kFlushCarries);

  alignas(16) unsigned char stage[kStageBytes];
  Carry carries[kMaxCarries + kFlushCarries];
  Slice slices[kFlush + kFlushSlices];
  /// 0 for a slice that is not in use.
  std::uint32_t items[2 * kLanes];
  /// Written in the first round alone.
  int rounds;
  bool staged;
};

RESTRIDE_HOST_DEVICE inline Address address_of(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

template <class T>
RESTRIDE_HOST_DEVICE T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

RESTRIDE_HOST_DEVICE inline std::uint32_t lowest_bit(std::uint32_t bits) { return bits & -bits; }

/// `bits` is not 0.
RESTRIDE_HOST_DEVICE inline int trailing_zeros(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

/// Makes a slice from its loops, in the widest items that its addresses allow.
class SliceBuilder {
 public:
  RESTRIDE_HOST_DEVICE SliceBuilder(Shared& shared, int index, int first_carry)
      : shared_(shared), index_(index), first_carry_(first_carry) {}

  /// The slice has `cells` cells, from 1 to kMaxBlockBytes.
  RESTRIDE_HOST_DEVICE void begin(std::int64_t cells) {
    items_ = static_cast<std::uint32_t>(cells);
    last_ = items_ - 1;
  }

  /// Adds the next loop outwards. The first cell is at its iteration `start`.
  RESTRIDE_HOST_DEVICE void push(std::int64_t count, std::int64_t start, std::int64_t src_step,
                                 std::int64_t dst_step) {
    if (count == 1) return;
    if (loop_.count == 1) {
      loop_ = {count, start, src_step, dst_step};
      src_step_ = src_step;
      dst_step_ = dst_step;
      return;
    }
    if (loop_.start + last_ < loop_.count) return;
    const std::int64_t src_delta = src_step - loop_.count * loop_.src_step;
    const std::int64_t dst_delta = dst_step - loop_.count * loop_.dst_step;
    if (src_delta == 0 && dst_delta == 0) {
      loop_.start += start * loop_.count;
      loop_.count *= count;
      return;
    }
    add_carry(src_delta, dst_delta);
    loop_ = {count, start, src_step, dst_step};
  }

  /// `src` and `dst` are those of the first cell. Returns the number of items.
  RESTRIDE_HOST_DEVICE std::uint32_t finish(const Operation& operation, Address src, Address dst) {
    add_reach();
    src_bits_ |= static_cast<std::uint32_t>(src);
    dst_bits_ |= static_cast<std::uint32_t>(dst);
    std::uint32_t src_size = operation.src_size;
    std::uint32_t dst_size = operation.dst_size;
    const bool aligned = ((src_bits_ | src_step_) & (src_size - 1)) == 0 &&
                         ((dst_bits_ | dst_step_) & (dst_size - 1)) == 0;
    if (aligned && operation.takes_words() && dst_step_ == dst_size &&
        (src_step_ == src_size || operation.code == Operation::kFill)) {
      src_size = lowest_bit(src_bits_ | dst_bits_ | run_bits() * dst_size | 16);
      join(trailing_zeros(src_size) - trailing_zeros(dst_size));
      dst_size = src_size;
    }

    Slice& slice = shared_.slices[index_];
    slice.mover = !aligned || reach_ >= kFar || operation.code >= Operation::kSteps ? Slice::kAny
                  : src_size == 16                                                  ? Slice::kVector
                  : src_size == 8                                                   ? Slice::kWide
                                  : Slice::kNarrow;
    // Scattered stores cost little in shared memory, so there the loads can be wider than they.
    if (slice.mover == Slice::kNarrow && src_size < 4 && operation.takes_words() &&
        dst - address_of(shared_.stage) < kStageBytes && src_step_ == src_size &&
        ((src_bits_ | run_bits() * src_size) & 3) == 0) {
      slice.mover = Slice::kSpread;
      slice.part_step = dst_step_;
      join(2 - trailing_zeros(src_size));
      src_size = 4;
    }
    slice.operation = operation;
    slice.src = src;
    slice.dst = dst;
    slice.src_step = src_step_;
    slice.dst_step = dst_step_;
    slice.first_carry = first_carry_;
    slice.carry_count = carry_count_;
    slice.src_size = src_size;
    slice.dst_size = dst_size;
    return items_;
  }

 private:
  static constexpr std::int64_t kFar = std::int64_t{1} << 31;

  RESTRIDE_HOST_DEVICE void add_carry(std::int64_t src_delta, std::int64_t dst_delta) {
    const auto count = static_cast<std::uint16_t>(std::min(loop_.count, +Carry::kMaxCount));
    const auto start = static_cast<std::uint16_t>(count - (loop_.count - loop_.start));
    const std::uint32_t multiplier = Carry::multiplier_of(count);
    shared_.carries[first_carry_ + carry_count_++] = {start, count, multiplier, src_delta,
                                                      dst_delta};
    src_bits_ |= static_cast<std::uint32_t>(src_delta);
    dst_bits_ |= static_cast<std::uint32_t>(dst_delta);
    add_reach();
    last_ = high_product(last_ + start, multiplier);
  }

  /// Adds how far the current loop can lead from the first cell, on either side.
  RESTRIDE_HOST_DEVICE void add_reach() {
    const std::int64_t step = std::max(std::max(loop_.src_step, -loop_.src_step), loop_.dst_step);
    const bool wraps = loop_.start + last_ >= loop_.count;
    reach_ += (wraps ? loop_.count - 1 : last_) * step;
  }

  /// The OR of the numbers of items at which the innermost loop begins and ends.
  RESTRIDE_HOST_DEVICE std::uint32_t run_bits() const {
    if (carry_count_ == 0) return items_;
    return items_ | shared_.carries[first_carry_].count | shared_.carries[first_carry_].start;
  }

  /// Makes one item of every 2^shift.
  RESTRIDE_HOST_DEVICE void join(int shift) {
    items_ >>= shift;
    src_step_ *= 1 << shift;
    dst_step_ *= 1 << shift;
    if (carry_count_ == 0) return;
    Carry& carry = shared_.carries[first_carry_];
    carry.start >>= shift;
    carry.count >>= shift;
    carry.multiplier <<= shift;
    if (carry.count > 1) return;
    // The whole run has become one item.
    src_step_ += carry.src_delta;
    dst_step_ += carry.dst_delta;
    ++first_carry_;
    --carry_count_;
  }

  Shared& shared_;
  int index_;
  int first_carry_;
  int carry_count_ = 0;
  std::uint32_t items_ = 0;
  /// The outermost loop so far, and its q for the last cell.
  struct {
    std::int64_t count = 1;
    std::int64_t start = 0;
    std::int64_t src_step = 0;
    std::int64_t dst_step = 0;
  } loop_;
  std::uint32_t last_ = 0;
  std::int64_t src_step_ = 0;
  std::int64_t dst_step_ = 0;
  std::int64_t reach_ = 0;
  /// The OR of the first address and the deltas, which the size of an item must divide.
  std::uint32_t src_bits_ = 0;
  std::uint32_t dst_bits_ = 0;
};

}  // namespace restride::cuda

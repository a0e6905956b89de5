#pragma once

#include <cstdint>

#include "cuda/kernel/portion.h"
#include "cuda/kernels.h"

// Adds a portion of an addend to the totals in a block's scratch. One thread adds all the repeats
// of a cell in its registers, in order, so the sum has the same bits as on any other device.

namespace restride::cuda {

/// 1, -1, or 0 for zero and NaN.
template <class Float>
RESTRIDE_HOST_DEVICE float sign_of(Float value) {
  return value > 0 ? 1.0F : value < 0 ? -1.0F : 0.0F;
}

struct AddendPortion : Portion {
  RESTRIDE_HOST_DEVICE const Terms& terms() const { return *job.at<Terms>(piece.terms); }

  /// Where the sign is for the total at `offset` from cell 0.
  RESTRIDE_HOST_DEVICE Address sign_address(std::uint32_t offset) const {
    const std::int64_t total = (dst_offset + offset) >> trailing_zeros(operation().dst_size);
    return job.address(terms().signs) + total * terms().read_sign.src_size;
  }

  /// Calls `visit(src, left)` for every `stride`-th repeat, with the address of its cell 0 and the
  /// number of repeats that the innermost loop has from there.
  template <class Visit>
  RESTRIDE_HOST_DEVICE void for_each_repeat(int stride, Visit visit) const {
    const Repeat* repeats = terms().repeats();
    RESTRIDE_NO_UNROLL
    for (std::uint64_t outer = 0; outer < terms().outer_count; ++outer) {
      Address repeat = src;
      std::uint64_t rest = outer;
      RESTRIDE_NO_UNROLL
      for (int k = 1; k < terms().repeat_count; ++k) {
        repeat += repeats[k].count.remainder(rest) * repeats[k].src_step;
        rest = repeats[k].count.quotient(rest);
      }
      RESTRIDE_NO_UNROLL
      for (auto left = static_cast<std::int64_t>(repeats->count.value); left > 0; left -= stride) {
        visit(repeat, left);
        repeat += stride * repeats->src_step;
      }
    }
  }

  /// Of cell 0, among all the totals of the target.
  std::int64_t dst_offset;
};

/// Gives each lane `kCells` cells, and loads `kRepeats` repeats of them all at a time.
template <int kCells, int kRepeats, class Memory>
RESTRIDE_HOST_DEVICE void add_floats(Memory& memory, const AddendPortion& addend, Crew crew) {
  const Operation& operation = addend.operation();
  const Terms& terms = addend.terms();
  crew.for_each_chunk<kCells>(addend.first, addend.end, 1, [&](std::uint32_t first) {
    const auto has = [&](int i) { return first + i * kLanes < addend.end; };
    const Offsets<kCells> offsets(addend, 0, [&](int i) { return first + i * kLanes; });
    float totals[kCells];
    float signs[kCells];
    RESTRIDE_UNROLL
    for (int i = 0; i < kCells; ++i) {
      totals[i] = load<float>(memory, has(i), plus(addend.dst, offsets.dst[i]));
      signs[i] = 1;
    }
    if (terms.signs != 0) {
      std::uint32_t cells[kCells];
      with_word<std::uint32_t>(terms.read_sign.src_size, [&](auto word) {
        RESTRIDE_UNROLL
        for (int i = 0; i < kCells; ++i) {
          cells[i] = load<decltype(word)>(memory, has(i), addend.sign_address(offsets.dst[i]));
        }
      });
      widen_to_floats(terms.read_sign, cells);
      RESTRIDE_UNROLL
      for (int i = 0; i < kCells; ++i) signs[i] = sign_of(bits_as<float>(cells[i]));
    }

    addend.for_each_repeat(kRepeats, [&](Address src, std::int64_t left) {
      const auto is_repeat = [&](int k) { return kRepeats == 1 || k / kCells < left; };
      std::uint32_t cells[kRepeats * kCells];
      with_word<std::uint32_t>(operation.src_size, [&](auto word) {
        RESTRIDE_UNROLL
        for (int k = 0; k < kRepeats * kCells; ++k) {
          const Address repeat = src + k / kCells * terms.repeats()->src_step;
          cells[k] = load<decltype(word)>(memory, has(k % kCells) && is_repeat(k),
                                          plus(repeat, offsets.src[k % kCells]));
        }
      });
      widen_to_floats(operation, cells);
      apply_masks(operation, cells);
      RESTRIDE_UNROLL
      for (int k = 0; k < kRepeats * kCells; ++k) {
        if (is_repeat(k)) totals[k % kCells] += bits_as<float>(cells[k]) * signs[k % kCells];
      }
    });
    RESTRIDE_UNROLL
    for (int i = 0; i < kCells; ++i)
      memory.store(has(i), plus(addend.dst, offsets.dst[i]), totals[i]);
  });
}

/// Adds the real or complex `term` times `sign` to `total`. Both are of `kind`.
RESTRIDE_HOST_DEVICE inline Vector accumulate(DType::Kind kind, Vector total, Vector term,
                                              float sign) {
  if (real_kind(kind) == DType::kFloat64) {
    const auto add = [&](std::uint64_t a, std::uint64_t b) {
      return bits_as<std::uint64_t>(bits_as<double>(a) + bits_as<double>(b) * sign);
    };
    return {add(total.low, term.low), add(total.high, term.high)};
  }
  const auto add = [&](std::uint32_t a, std::uint32_t b) -> std::uint64_t {
    return bits_as<std::uint32_t>(bits_as<float>(a) + bits_as<float>(b) * sign);
  };
  return {add(total.low, term.low) | add(total.low >> 32, term.low >> 32) << 32, 0};
}

/// For any type and any alignment.
template <class Memory>
RESTRIDE_HOST_DEVICE void add_cell(Memory& memory, const AddendPortion& addend,
                                   std::uint32_t cell) {
  const Operation& operation = addend.operation();
  const Offsets<1> offsets(addend, 0, [&](int) { return cell; });
  float sign = 1;
  if (addend.terms().signs != 0) {
    const Operation& read = addend.terms().read_sign;
    const std::uint64_t bits =
        convert_any(read, load_any(memory, addend.sign_address(offsets.dst[0]), read.src_size)).low;
    sign = read.to == DType::kFloat64 ? sign_of(bits_as<double>(bits))
                                      : sign_of(bits_as<float>(static_cast<std::uint32_t>(bits)));
  }
  const Address dst = plus(addend.dst, offsets.dst[0]);
  Vector total = load_any(memory, dst, operation.dst_size);
  addend.for_each_repeat(1, [&](Address src, std::int64_t /*left*/) {
    const Vector term = load_any(memory, plus(src, offsets.src[0]), operation.src_size);
    total = accumulate(operation.to, total, convert_any(operation, term), sign);
  });
  store_any(memory, dst, operation.dst_size, total);
}

template <class Memory>
RESTRIDE_HOST_DEVICE void add(Memory& memory, const AddendPortion& addend, Crew crew) {
  if (memory.can(kCellByCell) && addend.goes_cell_by_cell()) {
    crew.for_each_chunk<1>(addend.first, addend.end, 1, [&](std::uint32_t cell) {
      if (cell < addend.end) add_cell(memory, addend, cell);
    });
  } else if (addend.terms().repeats()->count.value >= kRepeatsInFlight) {
    add_floats<1, kRepeatsInFlight>(memory, addend, crew);
  } else {
    add_floats<4, 1>(memory, addend, crew);
  }
}

}  // namespace restride::cuda

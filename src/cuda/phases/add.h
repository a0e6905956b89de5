#pragma once

#include <cstdint>

#include "cuda/phases/chunk.h"

// The movers of addends, which add to the totals in the stage. One lane adds all the repeats of a
// cell, in order, so the sum has the same bits as on any other device.

namespace restride::cuda {

/// 1, -1, or 0 for zero and NaN.
template <class Float>
RESTRIDE_HOST_DEVICE float sign_of(Float value) {
  return value > 0 ? 1.0F : value < 0 ? -1.0F : 0.0F;
}

/// Where the sign of the total at `total` is.
RESTRIDE_HOST_DEVICE inline Address sign_address(const Shared& shared, const Slice& slice,
                                                 Address total) {
  const auto offset = static_cast<std::uint32_t>(total - address_of(shared.stage));
  return slice.signs + (offset >> trailing_zeros(slice.dst_size)) * slice.terms->read_sign.src_size;
}

/// Calls `visit(offset, left)` for every `stride`-th repeat, with its source offset and the number
/// of repeats that the innermost loop has from there.
template <class Visit>
RESTRIDE_HOST_DEVICE void for_each_repeat(const Terms& terms, int stride, Visit visit) {
  const Repeat* repeats = terms.repeats();
  RESTRIDE_NO_UNROLL
  for (std::uint64_t outer = 0; outer < terms.outer_count; ++outer) {
    Address offset = 0;
    std::uint64_t rest = outer;
    RESTRIDE_NO_UNROLL
    for (int k = 1; k < terms.repeat_count; ++k) {
      offset += repeats[k].count.remainder(rest) * repeats[k].src_step;
      rest = repeats[k].count.quotient(rest);
    }
    RESTRIDE_NO_UNROLL
    for (auto left = static_cast<std::int64_t>(repeats->count.value); left > 0; left -= stride) {
      visit(offset, left);
      offset += stride * repeats->src_step;
    }
  }
}

/// Loads `kRepeats` repeats of each of the lane's cells at a time.
template <Slice::Mover kMover, int kRepeats, class Memory>
RESTRIDE_HOST_DEVICE void add_floats(Memory& memory, const Shared& shared, int index,
                                     std::uint32_t first_item) {
  constexpr int kCells = items_per_lane(kMover);
  const Slice& slice = shared.slices[index];
  const Terms& terms = *slice.terms;
  const Chunk<std::uint32_t, kCells> chunk(shared, index, first_item);
  float totals[kCells];
  std::uint32_t signs[kCells];
  RESTRIDE_UNROLL
  for (int i = 0; i < kCells; ++i) {
    totals[i] = memory.template load<float>(chunk.has(i), slice.dst + chunk.dst(i));
    signs[i] = bits_as<std::uint32_t>(1.0F);
  }
  if (slice.signs != 0) {
    with_word<std::uint32_t>(terms.read_sign.src_size, [&](auto word) {
      RESTRIDE_UNROLL
      for (int i = 0; i < kCells; ++i) {
        signs[i] = memory.template load<decltype(word)>(
            chunk.has(i), sign_address(shared, slice, slice.dst + chunk.dst(i)));
      }
    });
    widen_to_floats(terms.read_sign, signs);
  }

  const std::int64_t repeat_step = terms.repeats()->src_step;
  for_each_repeat(terms, kRepeats, [&](Address offset, std::int64_t left) {
    std::uint32_t cells[kRepeats * kCells];
    with_word<std::uint32_t>(slice.src_size, [&](auto word) {
      RESTRIDE_UNROLL
      for (int k = 0; k < kRepeats * kCells; ++k) {
        cells[k] = memory.template load<decltype(word)>(
            chunk.has(k % kCells) && k / kCells < left,
            slice.src + offset + chunk.src(k % kCells) + k / kCells * repeat_step);
      }
    });
    widen_to_floats(slice.operation, cells);
    apply_masks(slice.operation, cells);
    RESTRIDE_UNROLL
    for (int k = 0; k < kRepeats * kCells; ++k) {
      const float term = bits_as<float>(cells[k]) * sign_of(bits_as<float>(signs[k % kCells]));
      if (k / kCells < left) totals[k % kCells] += term;
    }
  });
  RESTRIDE_UNROLL
  for (int i = 0; i < kCells; ++i) memory.store(chunk.has(i), slice.dst + chunk.dst(i), totals[i]);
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

template <class Memory>
RESTRIDE_HOST_DEVICE void add_any(Memory& memory, const Shared& shared, int index,
                                  std::uint32_t item) {
  const Chunk<std::uint64_t, 1> chunk(shared, index, item);
  if (!chunk.has(0)) return;
  const Slice& slice = shared.slices[index];
  const Address dst = slice.dst + chunk.dst(0);
  float sign = 1;
  if (slice.signs != 0) {
    const Operation& read = slice.terms->read_sign;
    const std::uint64_t bits =
        convert_any(read, load_any(memory, sign_address(shared, slice, dst), read.src_size)).low;
    sign = read.to == DType::kFloat64 ? sign_of(bits_as<double>(bits))
                                      : sign_of(bits_as<float>(static_cast<std::uint32_t>(bits)));
  }
  Vector total = load_any(memory, dst, slice.dst_size);
  for_each_repeat(*slice.terms, 1, [&](Address offset, std::int64_t /*left*/) {
    const Vector cell = load_any(memory, slice.src + offset + chunk.src(0), slice.src_size);
    total = accumulate(slice.operation.to, total, convert_any(slice.operation, cell), sign);
  });
  store_any(memory, dst, slice.dst_size, total);
}

}  // namespace restride::cuda

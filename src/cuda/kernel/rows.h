#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "cuda/kernel/portion.h"

// What realign() and spread() share. They move cells of 1 or 2 bytes that lie in a row in the
// source. Loaded one by one, such cells would keep too few bytes in flight. So both load aligned
// words or vectors, and use the bytes of them that belong to the row.

namespace restride::cuda {

/// A portion as rows of neighbouring source bytes, each cut into items of kWidth bytes at the
/// aligned addresses of one side. A row of 10 bytes at address 3 has these items of 4:
///
///     address  0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12 13 14 15
///     byte     . . . 0 | 1 2 3 4 | 5 6  7  8 |  9  .  .  .
///
/// Every row gets as many items as the worst alignment needs, so its last one may be empty.
template <int kWidth>
class Rows {
 public:
  struct Item {
    /// Where in its row it begins: -3 for the first one above.
    std::int32_t position;
    /// Bit i is set if its byte i is one of the portion's.
    std::uint32_t bytes;
  };

  /// A row is all of `portion`'s loops up to `last_loop`. `alignment_bits` is the OR of the first
  /// address and the steps of the side that the items follow.
  template <class SomePortion>
  RESTRIDE_HOST_DEVICE Rows(const SomePortion& portion, int last_loop, std::uint32_t alignment_bits)
      : last_loop_(last_loop) {
    const auto row_with = [&](std::uint32_t byte) {
      const std::uint32_t run = portion.count(0).quotient(byte);
      return last_loop == 0 ? run : portion.count(1).quotient(run);
    };
    row_bytes_ = portion.count(0).value * (last_loop == 0 ? 1 : portion.count(1).value);
    first_row_ = row_with(portion.first);
    first_byte_ = portion.first - first_row_ * row_bytes_;
    bytes_ = portion.end - portion.first;

    const std::uint32_t worst_lead = kWidth - lowest_bit(alignment_bits | kWidth);
    const auto items_for = [&](std::uint32_t bytes) {
      return (worst_lead + bytes + kWidth - 1) / kWidth;
    };
    const std::uint32_t later_rows = row_with(portion.end - 1) - first_row_;
    items_per_row_ = items_for(row_bytes_);
    first_item_ = first_byte_ / kWidth;
    end_item_ =
        later_rows * items_per_row_ + items_for(first_byte_ + bytes_ - later_rows * row_bytes_);
  }

  /// Calls `visit(first)` with this lane's first item of each of its warp's chunks.
  template <int kCount, class Visit>
  RESTRIDE_HOST_DEVICE void for_each_chunk(Crew crew, Visit visit) const {
    crew.for_each_chunk<kCount>(first_item_, end_item_, 1, visit);
  }

  /// Where the rows of a lane's items begin.
  template <int kCount, class SomePortion>
  RESTRIDE_HOST_DEVICE Offsets<kCount> offsets(const SomePortion& portion,
                                               std::uint32_t first) const {
    return {portion, last_loop_ + 1,
            [&](int i) { return first_row_ + row_of(first + i * kLanes); }};
  }

  /// `row_address` is where the item's row begins, on the side that the items follow.
  RESTRIDE_HOST_DEVICE Item item(std::uint32_t number, std::uint32_t row_address) const {
    const std::uint32_t row = row_of(number);
    const auto position =
        static_cast<std::int32_t>((number - row * items_per_row_) * kWidth - row_address % kWidth);
    const auto in_portion = static_cast<std::int32_t>(row * row_bytes_ + position - first_byte_);
    const int lo = std::clamp(-std::min(position, in_portion), 0, +kWidth);
    const int hi = std::clamp(std::min(static_cast<std::int32_t>(row_bytes_ - position),
                                       static_cast<std::int32_t>(bytes_ - in_portion)),
                              0, +kWidth);
    return {position, ~(~0U << hi) & ~0U << lo};
  }

 private:
  /// Counts from the portion's first row. A portion crosses the end of a long row at most once, so
  /// that row can pass for a shorter one that ends at the same place.
  RESTRIDE_HOST_DEVICE std::uint32_t row_of(std::uint32_t item) const {
    const Divisor items = Divisor::of_small(std::min(items_per_row_, +Divisor::kMaxSmall));
    return items.quotient(item - std::min(items_per_row_ - items.value, first_item_));
  }

  int last_loop_;
  std::uint32_t row_bytes_;
  std::uint32_t first_row_;
  /// The portion is `bytes_` long, and begins at `first_byte_` of its first row.
  std::uint32_t first_byte_;
  std::uint32_t bytes_;
  /// Items count from the start of the first row.
  std::uint32_t items_per_row_;
  std::uint32_t first_item_;
  std::uint32_t end_item_;
};

/// Loads aligned words that hold some of a portion's bytes, but never leaves its input.
template <class Word>
class BoundedSource {
 public:
  template <class SomePortion>
  RESTRIDE_HOST_DEVICE explicit BoundedSource(const SomePortion& portion) : src_(portion.src) {
    std::int32_t span = 1;
    RESTRIDE_NO_UNROLL
    for (int k = 0; k < portion.piece.loop_count; ++k) {
      const auto reach =
          static_cast<std::int32_t>(portion.count(k).value - 1) * portion.src_step(k);
      lowest_ += std::min(reach, 0);
      span += std::abs(reach);
    }
    starts_ = std::max<std::int32_t>(span + 1 - static_cast<int>(sizeof(Word)), 0);
  }

  /// Only the `bytes` that are asked for, as in `Memory::load`, have their right values.
  template <class Memory>
  RESTRIDE_HOST_DEVICE Word load(Memory& memory, std::uint32_t bytes, std::uint32_t offset) const {
    const bool inside = offset - lowest_ < starts_;
    Word word = memory.template load<Word>(inside ? bytes : 0, plus(src_, offset));
    // Only the first and the last word of all the piece's cells can get here.
    RESTRIDE_NO_UNROLL
    for (bytes = inside ? 0 : bytes; bytes != 0; bytes &= bytes - 1) {
      const int i = trailing_zeros(bytes);
      const std::uint32_t byte = cuda::load<std::uint8_t>(memory, true, plus(src_, offset + i));
      if constexpr (sizeof(Word) == 4) {
        word |= byte << 8 * i;
      } else {
        word = with_part(word, i, byte);
      }
    }
    return word;
  }

 private:
  Address src_;
  /// A word lies among the cells if it begins at one of `starts_` offsets, from `lowest_` on.
  std::uint32_t lowest_ = 0;
  std::uint32_t starts_;
};

}  // namespace restride::cuda

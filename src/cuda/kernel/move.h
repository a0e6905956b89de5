#pragma once

#include <cstdint>

#include "cuda/kernel/portion.h"
#include "cuda/kernel/realign.h"
#include "cuda/kernel/spread.h"
#include "cuda/kernels.h"

// Moves a portion in the widest items that its addresses allow.

namespace restride::cuda {

/// Moves aligned items of `item_cells` cells of a run.
template <class Item, int kCount, class Memory, class SomePortion>
RESTRIDE_HOST_DEVICE void move_items(Memory& memory, const SomePortion& portion, Crew crew,
                                     std::uint32_t item_cells) {
  // Only the narrowest items may be the cells of a cast.
  const Operation& operation = portion.operation();
  const bool casts = sizeof(Item) == 4 && !operation.takes_words();
  const std::uint32_t src_step = casts ? operation.src_size : 1;
  const std::uint32_t dst_step = casts ? operation.dst_size : 1;
  // If an item is a whole run, as in a transpose, a division by the run's length is saved.
  const bool whole_runs = sizeof(Item) < kVectorBytes && portion.piece.loop_count > 1 &&
                          portion.count(0).value == item_cells;
  const int shift = whole_runs ? trailing_zeros(item_cells) : 0;
  crew.for_each_chunk<kCount>(portion.first, portion.end, item_cells, [&](std::uint32_t first) {
    const auto cell = [&](int i) { return first + i * kLanes * item_cells; };
    const Offsets<kCount> offsets(
        portion, whole_runs ? 1 : 0,
        [&](int i) { return (first >> shift) + i * (kLanes * item_cells >> shift); },
        whole_runs ? portion.src_step(1) : src_step, whole_runs ? portion.dst_step(1) : dst_step);
    Item items[kCount];
    with_word<Item>(item_cells * src_step, [&](auto word) {
      const std::uint32_t end = operation.code == Operation::kFill ? 0 : portion.end;
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        items[i] = load<decltype(word)>(memory, cell(i) < end, plus(portion.src, offsets.src[i]));
      }
    });
    convert(operation, items);
    with_word<Item>(item_cells * dst_step, [&](auto word) {
      RESTRIDE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        memory.store(cell(i) < portion.end, plus(portion.dst, offsets.dst[i]),
                     static_cast<decltype(word)>(items[i]));
      }
    });
  });
}

/// The other half of the byte belongs to another launch, so no two threads write one byte.
template <class Memory>
RESTRIDE_HOST_DEVICE void move_nibble(Memory& memory, const Operation& operation, Address src,
                                      Address dst) {
  if ((dst & 1) != (operation.code == Operation::kHighNibbles)) return;
  const unsigned byte = load<std::uint8_t>(memory, !operation.fills(), src >> 1);
  const unsigned value = ((byte >> 4 * (src & 1) & operation.keep) ^ operation.flip) & 0xf;
  const int shift = 4 * static_cast<int>(dst & 1);
  const unsigned other = load<std::uint8_t>(memory, true, dst >> 1) & 0xf0 >> shift;
  memory.store(true, dst >> 1, static_cast<std::uint8_t>(other | value << shift));
}

/// For any operation and any alignment.
template <class Memory>
RESTRIDE_HOST_DEVICE void move_cell(Memory& memory, const Operation& operation, Address src,
                                    Address dst) {
  if (operation.takes_nibbles()) return move_nibble(memory, operation, src, dst);
  const Vector value =
      operation.code == Operation::kFill ? Vector{} : load_any(memory, src, operation.src_size);
  store_any(memory, dst, operation.dst_size, convert_any(operation, value));
}

template <class Memory, class SomePortion>
RESTRIDE_HOST_DEVICE void move(Memory& memory, const SomePortion& portion, Crew crew) {
  const Piece& piece = portion.piece;
  const Operation& operation = portion.operation();
  if (memory.can(kCellByCell) && portion.goes_cell_by_cell()) {
    const std::uint32_t item_cells = operation.takes_words() ? operation.dst_size : 1;
    return crew.for_each_chunk<1>(portion.first, portion.end, item_cells, [&](std::uint32_t cell) {
      if (cell >= portion.end) return;
      const Offsets<1> offsets(portion, 0, [&](int) { return cell; });
      move_cell(memory, operation, plus(portion.src, offsets.src[0]),
                plus(portion.dst, offsets.dst[0]));
    });
  }

  // An item must be aligned on both sides, and must not cross the end of a run.
  const std::uint32_t bits =
      portion.src | portion.dst | portion.first | portion.end | portion.item_bits();
  if (bits % 16 == 0) return move_items<Vector, 4>(memory, portion, crew, 16);
  if (bits % 8 == 0) return move_items<std::uint64_t, 4>(memory, portion, crew, 8);
  const std::uint32_t item_cells = lowest_bit(bits);
  // Narrower items are as good if they all fit in one chunk.
  if (memory.can(kRows) && item_cells < 4 && operation.takes_words() &&
      portion.end - portion.first > kWordsPerLane * kLanes * item_cells) {
    const std::uint32_t run = portion.count(0).value;
    if (run >= kMinRealignedBytes) return realign(memory, portion, crew);
    const int row_loop = run == item_cells && piece.loop_count > 1 ? 1 : 0;
    if (portion.writes_scratch && operation.code != Operation::kFill &&
        (row_loop == 0 || portion.src_step(1) == static_cast<std::int32_t>(run))) {
      return spread(memory, portion, crew, row_loop, item_cells);
    }
  }
  move_items<std::uint32_t, kWordsPerLane>(memory, portion, crew, item_cells);
}

}  // namespace restride::cuda

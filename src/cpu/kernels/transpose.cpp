#include "cpu/kernels/finish.h"
#include "cpu/kernels/squares.h"
#include "cpu/tuning.h"

// Transposes in squares of registers. `along` is the loop that follows the rows of the source, and
// `across` the one that follows those of the destination. Each lane of some vectors holds a square
// of 16 bytes a side, and the squares of a vector lie side by side in the destination.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// Reads squares whose cells are neighbours in the source.
class DenseLoad {
 public:
  explicit DenseLoad(const TransposeTable& /*table*/) {}

  template <int kSide>
  [[gnu::always_inline]] void operator()(Vector (&rows)[kSide], const char* src,
                                         std::int64_t src_step, std::int64_t /*column*/) const {
    const std::int64_t lane_step = (kLanes - 1) * kSide * src_step;
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      rows[i] = load_lanes(src, src + lane_step);
      if (i + 1 < kSide) advance(src, src_step);
    }
  }
};

/// Reads squares through the table's windows, which skip cells or widen them to a power of two.
class WindowedLoad {
 public:
  explicit WindowedLoad(const TransposeTable& table)
      : table_(table), windows_(table.windows), last_column_(table.last_column) {}

  /// The square starts `column` bytes into the rows of the box.
  template <int kSide>
  [[gnu::always_inline]] void operator()(Vector (&rows)[kSide], const char* src,
                                         std::int64_t src_step, std::int64_t column) const {
    const std::int64_t lane_step = (kLanes - 1) * kSide * src_step;
    const auto read_window = [&](const char* from, Vector indexes,
                                 bool is_first) __attribute__((always_inline)) {
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        const Vector cells = look_up(load_lanes(from, from + lane_step), indexes);
        rows[i] = is_first ? cells : rows[i] | cells;
        if (i + 1 < kSide) advance(from, src_step);
      }
    };
    Vector first_indexes = load_broadcast(table_.indexes[0]);
    if (column > last_column_) [[unlikely]] {
      // The window would reach past the end of the rows, so it starts earlier.
      first_indexes += static_cast<std::uint8_t>(column - last_column_);
      src -= column - last_column_;
    }
    read_window(src, first_indexes, true);
    for (int window = 1; window < windows_; ++window) {
      read_window(src + table_.offsets[window], load_broadcast(table_.indexes[window]), false);
    }
  }

 private:
  const TransposeTable& table_;
  int windows_;
  std::int64_t last_column_;
};

template <Finish kFinish>
struct FinishingStore : Store<kFinish> {
  explicit FinishingStore(const TransposeTable& table) : Store<kFinish>(&table.masks) {}
};

/// Stores cells that a WindowedLoad has widened at their own size again. It takes two stores, of
/// the first and of the last half-vector of their bytes.
class PackingStore {
 public:
  explicit PackingStore(const TransposeTable& table)
      : from_own_lane_(load(table.pack_indexes[0])),
        from_other_lane_(load(table.pack_indexes[1])),
        second_offset_(table.packed_bytes - kVectorBytes / 2) {}

  [[gnu::always_inline]] void operator()(char* dst, Vector cells) const {
    Vector packed = look_up(cells, from_own_lane_);
    if constexpr (kLanes > 1) {
      packed |= look_up(swap_lanes(cells, kEachByte), from_other_lane_);
      store_lane<0>(dst, packed);
      store_lane<kLanes - 1>(dst + second_offset_, packed);
    } else {
      store(dst, VectorsOf<std::uint64_t>(packed)[0]);
      store(dst + second_offset_, VectorsOf<std::uint64_t>(packed)[1]);
    }
  }

 private:
  template <int... kByte>
  [[gnu::always_inline]] static Vector swap_lanes(Vector cells, Indexes<kByte...> /*bytes*/) {
    return __builtin_shufflevector(cells, cells, ((kByte + kLaneBytes) % kVectorBytes)...);
  }

  Vector from_own_lane_;
  Vector from_other_lane_;
  std::int64_t second_offset_;
};

/// Prefetches the source of the next box, a few lines at a time and in the order of its addresses.
class NextSource {
 public:
  NextSource(const char* src, const Box& box, std::int64_t planes = 1)
      : src_(src),
        row_(box.next_src),
        row_bytes_(planes * box.planes.count * box.planes.src_step),
        row_step_(box.rows.src_step) {}

  [[gnu::always_inline]] void prefetch_lines(std::int64_t lines) {
    for (; lines > 0; --lines) {
      prefetch(src_, row_ + least(column_, row_bytes_ - 1));
      column_ += kCacheLineBytes;
      if (column_ >= row_bytes_) {
        column_ = 0;
        row_ += row_step_;
      }
    }
  }

 private:
  const char* src_;
  std::int64_t row_;
  std::int64_t column_ = 0;
  std::int64_t row_bytes_;
  std::int64_t row_step_;
};

template <int kRows>
[[gnu::always_inline]] inline void prefetch_rows(const char* row, std::int64_t ahead,
                                                 std::int64_t step) {
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    prefetch(row, ahead);
    if (i + 1 < kRows) advance(row, step);
  }
}

/// Where a square starts, from the start of the box.
struct Corner {
  void operator+=(const Corner& other) {
    dst += other.dst;
    src += other.src;
    column += other.column;
  }

  std::int64_t dst;
  std::int64_t src;
  /// How far that is into a row of the source.
  std::int64_t column;
};

/// One of the two loops of a box, as the squares cover it. The last square moves back to fit.
struct SquareLoop {
  Corner corner(std::int64_t cell) const {
    return {cell * step.dst, cell * step.src, cell * step.column};
  }

  std::int64_t count;
  /// The cells that the squares of one vector cover.
  std::int64_t per_square;
  Corner step;
};

/// Cuts one loop into strips, and takes each strip through all of the other loop.
template <int kCellBytes, class Load, class Store>
void transpose(char* dst, const char* src, const Box& box, const void* parameters) {
  constexpr int kSide = kLaneBytes / kCellBytes;
  const auto& table = *static_cast<const TransposeTable*>(parameters);
  const Load load_squares(table);
  const Store store_row(table);
  const SquareLoop along = {
      box.planes.count, kSide, {box.planes.dst_step, box.planes.src_step, box.planes.src_step}};
  const SquareLoop across = {
      box.rows.count, kLanes * kSide, {box.rows.dst_step, box.rows.src_step, 0}};
  const SquareLoop cut = table.cuts_along ? along : across;
  const SquareLoop whole = table.cuts_along ? across : along;
  const std::int64_t squares_per_strip = table.squares_per_strip;
  const std::int64_t lines_per_square = box.next_src != 0 ? table.lines_per_square : 0;
  NextSource next_source(src, box);

  const Corner next_in_strip = cut.corner(cut.per_square);
  const Corner next_in_whole = whole.corner(whole.per_square);
  // A strip's last byte is in the line that the strip before it has not read.
  const std::int64_t src_ahead =
      table.prefetches_src ? kPrefetchedSquaresAhead * next_in_whole.src + kCacheLineBytes - 1 : 0;
  const std::int64_t dst_ahead =
      table.prefetches_dst ? kPrefetchedSquaresAhead * next_in_whole.dst : 0;
  const Corner last_in_whole = whole.corner(whole.count - whole.per_square);

  for (std::int64_t done = 0; done < cut.count;) {
    const std::int64_t first = least(done, cut.count - cut.per_square);
    const std::int64_t squares =
        least(squares_per_strip, (cut.count - first) >> __builtin_ctzll(cut.per_square));
    done = first + squares * cut.per_square;
    const Corner strip = cut.corner(first);
    Corner start = strip;
    for (std::int64_t left = whole.count; left > 0;
         left -= whole.per_square, start += next_in_whole) {
      if (left < whole.per_square) [[unlikely]] {
        start = strip;
        start += last_in_whole;
      }
      next_source.prefetch_lines(squares * lines_per_square);
      if (src_ahead != 0)
        prefetch_rows<kLanes * kSide>(src + start.src, src_ahead, across.step.src);
      Corner corner = start;
      std::int64_t squares_left = squares;
      do {
        Vector rows[kSide];
        load_squares(rows, src + corner.src, across.step.src, corner.column);
        transpose_lanes(rows);
        char* to = dst + corner.dst;
        if (dst_ahead != 0) prefetch_rows<kSide>(to, dst_ahead, along.step.dst);
#pragma GCC unroll 16
        for (int k = 0; k < kSide; ++k) {
          store_row(to, rows[k]);
          if (k + 1 < kSide) advance(to, along.step.dst);
        }
        corner += next_in_strip;
      } while (--squares_left > 0);
    }
  }
}

/// For rows of the destination that are shorter than a vector. The squares of a vector then lie
/// side by side in the source.
template <int kCellBytes>
void transpose_to_narrow_rows(char* dst, const char* src, const Box& box,
                              const void* /*parameters*/) {
  constexpr int kSide = kLaneBytes / kCellBytes;
  const BoxLoop along = box.planes;
  const BoxLoop across = box.rows;
  for (std::int64_t next_i = 0; next_i < along.count; next_i += kLanes * kSide) {
    const std::int64_t i = least(next_i, along.count - kLanes * kSide);
    for (std::int64_t next_j = 0; next_j < across.count; next_j += kSide) {
      const std::int64_t j = least(next_j, across.count - kSide);
      char* const to = dst + i * along.dst_step + j * kCellBytes;
      const char* const from = src + j * across.src_step + i * kCellBytes;
      Vector rows[kSide];
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) rows[k] = load(from + k * across.src_step);
      transpose_lanes(rows);
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) store_lane<0>(to + k * along.dst_step, rows[k]);
#pragma GCC unroll 16
      for (int k = 0; k < kSide; ++k) store_lane<1>(to + (kSide + k) * along.dst_step, rows[k]);
    }
  }
}

template <int kCellBytes, class Load>
Kernel with_finish(Finish finish) {
  return for_finish<Kernel>(finish, []<Finish kFinish>() -> Kernel {
    if constexpr (is_masks(kFinish)) {
      return transpose<kCellBytes, Load, FinishingStore<Finish::kCarryingMasks>>;
    } else if constexpr (kFinish == Finish::kNone ||
                         (kHasLookup && src_bytes_of(kFinish) == kCellBytes)) {
      return transpose<kCellBytes, Load, FinishingStore<kFinish>>;
    } else {
      return nullptr;
    }
  });
}

template <int kCellBytes = kLaneBytes>
Kernel transpose_for(std::int64_t cell_bytes, TransposeVariant variant, Finish finish) {
  if constexpr (kCellBytes > 1) {
    if (cell_bytes <= kCellBytes / 2)
      return transpose_for<kCellBytes / 2>(cell_bytes, variant, finish);
  }
  const bool is_plain = finish == Finish::kNone;
  switch (variant) {
    case TransposeVariant::kDense: return with_finish<kCellBytes, DenseLoad>(finish);
    case TransposeVariant::kSkipping:
      if constexpr (kHasLookup && kCellBytes < kLaneBytes) {
        return with_finish<kCellBytes, WindowedLoad>(finish);
      }
      break;
    case TransposeVariant::kOddCells:
      if constexpr (kHasLookup && kCellBytes > 2 && kCellBytes < kLaneBytes) {
        if (is_plain) return transpose<kCellBytes, WindowedLoad, PackingStore>;
      }
      break;
    case TransposeVariant::kNarrow:
      if constexpr (kLanes > 1) {
        if (is_plain) return transpose_to_narrow_rows<kCellBytes>;
      }
      break;
  }
  return nullptr;
}

}  // namespace

void streamed_transpose(char* dst, const char* src, const Box& box, const void* parameters) {
  using Table = StreamedTransposeTable;
  const auto& table = *static_cast<const Table*>(parameters);
  const BoxLoop along = box.planes;
  const BoxLoop across = box.rows;
  const std::int64_t row_bytes = across.count * across.dst_step;
  const std::int64_t width = table.strip_bytes;
  const std::int64_t rows = table.rows;
  const bool is_aligned = bytes_to_boundary(dst, kCacheLineBytes) == 0;
  const Box strip = {{rows, width, along.src_step},
                     {width / across.dst_step, across.dst_step, across.src_step},
                     box.row};
  const std::int64_t lines_per_call =
      box.next_src == 0
          ? 0
          : (strip.rows.count * rows * along.src_step + kCacheLineBytes - 1) / kCacheLineBytes;
  const BoxLoop planes = table.planes;
  NextSource next_source(src, box, planes.count);
  alignas(kCacheLineBytes) char buffer[Table::kMaxRows * Table::kMaxStripBytes];

  // Writes the rows from `row` on of a strip, apart from its first `skipped` bytes. The last rows
  // move back to fit, and write only what is new.
  const auto write_rows = [&](char* to, const char* from, std::int64_t row, std::int64_t skipped) {
    const std::int64_t first = least(row, along.count - rows);
    table.kernel(buffer, from + first * along.src_step, strip, &table.squares);
    next_source.prefetch_lines(lines_per_call);
    for (; row < first + rows; ++row) {
      for (std::int64_t at = skipped; at < width; at += kCacheLineBytes) {
        char* const line = to + (row * along.dst_step + at);
        const char* const cells = buffer + (row - first) * width + at;
        if (is_aligned) {
          stream_line(line, cells);
        } else {
          __builtin_memcpy(line, cells, kCacheLineBytes);
        }
      }
    }
  };
  for (std::int64_t done = 0; done < row_bytes; done += width) {
    const std::int64_t first = least(done, row_bytes - width);
    const char* const from = src + first / across.dst_step * across.src_step;
    for (std::int64_t plane = 0; plane < planes.count; ++plane) {
      for (std::int64_t row = 0; row < along.count; row += rows) {
        write_rows(dst + (plane * planes.dst_step + first), from + plane * planes.src_step, row,
                   done - first);
      }
    }
  }
}

Kernel transpose_kernel(std::int64_t cell_bytes, TransposeVariant variant, Finish finish) {
  return transpose_for(cell_bytes, variant, finish);
}

}  // namespace restride::cpu::RESTRIDE_ISA

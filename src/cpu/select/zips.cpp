#include "cpu/select/zips.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

using Byte = Period::Byte;

/// On the scale of a shuffle's estimate.
constexpr double kCyclesPerInstruction = 0.22;

/// To transpose squares of this side, and to look up each of their rows.
int square_instructions(int side) { return side * std::bit_width(static_cast<unsigned>(side)); }

/// The columns that a period reads.
class Columns {
 public:
  explicit Columns(std::int64_t cell_bytes) : cell_bytes_(cell_bytes) {}

  /// The index of the column that holds the byte, which starts one if there is none.
  int find(const Byte& byte) {
    const auto holds = [&](const Byte& start) {
      return start.stream == byte.stream && byte.offset >= start.offset &&
             byte.offset < start.offset + cell_bytes_;
    };
    const auto index = std::find_if(starts.begin(), starts.end(), holds) - starts.begin();
    if (index == std::ssize(starts)) starts.push_back(byte);
    return static_cast<int>(index);
  }

  detail::SmallVector<Byte, kLaneBytes> starts;

 private:
  std::int64_t cell_bytes_;
};

/// The two lookups that make the last 16 bytes of a period from its last two lanes.
void fill_last_lane(std::int64_t used_of_lane, ShuffleTable::Window& previous,
                    ShuffleTable::Window& last) {
  for (std::size_t i = 0; i < std::size(last.indexes); ++i) {
    const auto index = static_cast<std::int64_t>(i % kLaneBytes) - kLaneBytes + used_of_lane;
    previous.indexes[i] = index < 0 ? index + used_of_lane : kNoByte;
    last.indexes[i] = index < 0 ? kNoByte : index;
  }
}

std::optional<UnzipTable> unzip_table(const map::Loop& columns, const map::Loop& records,
                                      std::int64_t cell_bytes, int side) {
  const std::int64_t per_window = kLaneBytes / side / cell_bytes;
  const map::Loop window = {per_window, cell_bytes, records.src_step};
  const Interval read = map::src_footprint({0, 0, {columns, window}}, cell_bytes);
  const std::int64_t window_step = per_window * records.src_step;
  // A window's spare bytes must lie among the other half's records.
  const std::int64_t spare = kLaneBytes - read.size();
  if (spare < 0 || spare > side / 2 * std::abs(window_step)) return std::nullopt;

  UnzipTable table = {.indexes = {},
                      .offsets = {read.lo, read.lo - spare},
                      .window_step = window_step,
                      .records_per_vector = kernels().vector_bytes / cell_bytes};
  if (window_step < 0) std::swap(table.offsets[0], table.offsets[1]);
  for (int half = 0; half < 2; ++half) {
    for (std::int64_t i = 0; i < columns.count * per_window * cell_bytes; ++i) {
      const std::int64_t cell = i / cell_bytes;
      table.indexes[half][i] = cell / per_window * columns.src_step +
                               cell % per_window * records.src_step + i % cell_bytes -
                               table.offsets[half];
    }
  }
  return table;
}

}  // namespace

std::optional<Shuffle> plan_zip(const Period& period, double cycles_to_beat) {
  const std::span<const Byte> bytes = period.bytes();
  const std::int64_t row_bytes = std::ssize(bytes);
  const std::int64_t cell = period.streams()[0].row_step;
  const auto is_dense = [&](const Period::Stream& stream) { return stream.row_step == cell; };
  // A lane's unused end is junk until the next is stored. Cells that come through scratch memory
  // may be on their way back to where they lie, in place, and other threads may be reading them.
  const auto may_return = [](const Period::Stream& stream) {
    return stream.first->from.is_scratch && !stream.first->to.is_scratch;
  };
  if (cell <= 0 || !is_register_width(cell) || row_bytes > kLaneBytes ||
      period.rows().dst_step != row_bytes || period.finish() == Finish::kToFloat ||
      !std::all_of(period.streams().begin(), period.streams().end(), is_dense)) {
    return std::nullopt;
  }
  Columns columns(cell);
  for (const Byte& byte : bytes) {
    if (byte.stream != Byte::kConstant) columns.find(byte);
  }
  const auto is_whole = [&](const Byte& start) {
    return start.offset + cell <= period.streams()[start.stream].offsets.hi;
  };
  const auto side = static_cast<int>(std::bit_ceil(columns.starts.size()));
  const std::int64_t rows_per_lane = kLaneBytes / side / cell;
  const std::int64_t used_of_lane = rows_per_lane * row_bytes;
  const std::int64_t rows = kernels().vector_bytes / cell;
  if (side < kMinZipSide || used_of_lane > kLaneBytes || 2 * used_of_lane < kLaneBytes ||
      period.rows().count < rows ||
      (used_of_lane < kLaneBytes &&
       std::any_of(period.streams().begin(), period.streams().end(), may_return)) ||
      !std::all_of(columns.starts.begin(), columns.starts.end(), is_whole)) {
    return std::nullopt;
  }
  const int stores = side * kernels().vector_bytes / kLaneBytes;
  const double per_period = std::max<double>(
      stores, kCyclesPerInstruction * (side + square_instructions(side) + 2 * stores));
  const double per_plane = static_cast<double>(ceil_div(period.rows().count, rows)) * per_period;
  if ((per_plane + side) * static_cast<double>(period.planes()) >= cycles_to_beat) {
    return std::nullopt;
  }

  Shuffle zip = {};
  zip.kernel = kernels().zip(side, period.finish() == Finish::kMasks);
  for (const Byte& start : columns.starts) {
    zip.slots.push_back(period.slot(start.stream, start.offset));
  }
  zip.slots.resize(side, zip.slots[0]);
  zip.windows.resize(3);
  zip.masks.resize(1);
  for (int i = 0; i < kernels().vector_bytes; ++i) {
    const std::int64_t row = i % kLaneBytes / row_bytes % rows_per_lane;
    const Byte& byte = bytes[i % kLaneBytes % row_bytes];
    zip.masks[0].keep[i] = byte.keep;
    zip.masks[0].flip[i] = byte.flip;
    if (byte.stream == Byte::kConstant) continue;
    const int column = columns.find(byte);
    zip.windows[0].indexes[i] =
        (column * rows_per_lane + row) * cell + byte.offset - columns.starts[column].offset;
  }
  fill_last_lane(used_of_lane, zip.windows[1], zip.windows[2]);
  zip.table = {.rows = rows,
               .bytes = rows * row_bytes,
               .row_step = row_bytes,
               .vectors = side,
               .slots = side,
               .windows = zip.windows.data(),
               .masks = zip.masks.data()};
  return zip;
}

std::optional<Unzip> plan_unzip(const Part& part) {
  const std::int64_t cell = part.dst_cell_bytes;
  if (kernels().unzip == nullptr || !is_register_width(cell) || part.loops.size() < 2) {
    return std::nullopt;
  }
  const map::Loop& records = part.loops.back();
  const std::int64_t per_vector = kernels().vector_bytes / cell;
  if (records.dst_step != cell || is_repeat(records) || records.count < per_vector)
    return std::nullopt;
  for (std::size_t i = part.loops.size() - 1; i-- > 0;) {
    const map::Loop& columns = part.loops[i];
    if (is_repeat(columns) || columns.count > kLaneBytes) continue;
    for (auto side = static_cast<int>(std::bit_ceil(static_cast<unsigned>(columns.count)));
         side * cell <= kLaneBytes; side *= 2) {
      const std::optional<UnzipTable> table = unzip_table(columns, records, cell, side);
      if (!table) continue;
      // A load that has a line to itself takes twice as long.
      const std::int64_t loads = side * kernels().vector_bytes / kLaneBytes *
                                 (std::abs(records.src_step) < kCacheLineBytes ? 1 : 2);
      const auto per_period =
          static_cast<double>(loads + square_instructions(side) + columns.count);
      const std::int64_t calls = map::cell_count(part) / columns.count / records.count;
      const auto periods = static_cast<double>(ceil_div(records.count, per_vector));
      return Unzip{kernels().unzip(side), *table, i,
                   static_cast<double>(calls) *
                       (kCallCycles + periods * per_period * kCyclesPerInstruction)};
    }
  }
  return std::nullopt;
}

}  // namespace restride::cpu

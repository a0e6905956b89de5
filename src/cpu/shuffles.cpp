#include "cpu/shuffles.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

constexpr int kMaxSlots = ShuffleTable::kMaxSlots;
constexpr int kMaxVectorBytes = sizeof(ShuffleTable::Window::indexes);
constexpr int kMaxVectors = ShuffleTable::kMaxVectors;
/// Longer periods have few bytes to gain, and their tables take long to make.
constexpr std::int64_t kMaxShuffledPeriodBytes = 160;
/// How many lengths of table are compared.
constexpr int kMaxCandidates = 3;
constexpr unsigned char kNoByte = 0x80;

/// Parts whose sources move together, so that one window may serve several.
struct Stream {
  const Part* first;
  std::int64_t row_step;
  /// What it reads of the first row.
  Interval offsets;

  /// Windows stay between bytes that the period reads, and so inside the source.
  Interval reach(std::int64_t rows) const {
    return offsets.hull(offsets.shifted((rows - 1) * row_step));
  }
};

/// Where one byte of the destination comes from.
struct Byte {
  static constexpr int kConstant = -1;

  std::int64_t offset;
  int stream;
  unsigned char keep;
  unsigned char flip;
};

/// The counts of a table, and what it would cost.
struct Outline {
  std::int64_t rows = 0;
  int vectors = 0;
  bool broadcast = false;
  int slots = 0;
  int slots_of_stream[kMaxSlots] = {};
  double cycles = std::numeric_limits<double>::infinity();
};

class ShufflePlanner {
 public:
  ShufflePlanner(Parts parts, std::size_t depth, Interval period)
      : parts_(parts), depth_(depth), period_(period) {}

  /// Finds the source of each byte of a row. Returns false if there are too many or too few.
  bool trace(std::span<const unsigned char> constants) {
    for (const Part& part : parts_) {
      const int stream = part.is_constant() ? Byte::kConstant : stream_of(part);
      if (stream == kMaxSlots) return false;
      trace_cells(part, stream, depth_, part.dst - period_.lo, part.src, constants);
    }
    return stream_count_ > 0;
  }

  Outline best_outline() {
    const map::Loop& rows = parts_[0].loops[depth_ - 1];
    const std::int64_t most_rows = rows.dst_step == period_.size() ? rows.count : 1;
    Outline best;
    for (int vectors = 1, candidates = 0; vectors <= kMaxVectors && candidates < kMaxCandidates;
         ++vectors) {
      const std::int64_t count = std::min(most_rows, vectors * vector_bytes_ / period_.size());
      const std::int64_t bytes = count * period_.size();
      if (bytes < vector_bytes_ || bytes <= (vectors - 1) * vector_bytes_ || !windows_fit(count)) {
        continue;
      }
      ++candidates;
      unroll(count);
      for (const bool broadcast : {false, true}) {
        const Outline outline = measure(count, vectors, broadcast);
        if (outline.cycles < best.cycles) best = outline;
      }
      if (bytes == vectors * vector_bytes_ && vectors > 1) break;
    }
    return best;
  }

  Shuffle build(const Outline& outline) {
    unroll(outline.rows);
    Shuffle shuffle = {};
    shuffle.kernel = kernels().shuffle(outline.vectors, outline.slots, outline.broadcast, finish_);
    shuffle.slots.reserve(outline.slots);
    shuffle.windows.resize(outline.vectors * outline.slots);
    for (int stream = 0; stream < stream_count_; ++stream) {
      const int first_slot = static_cast<int>(shuffle.slots.size());
      const Part& part = *streams_[stream].first;
      map::Loops loops(part.loops.begin(), part.loops.begin() + depth_);
      if (depth_ == 1) loops.insert(loops.begin(), {1, 0, 0});
      // The longest of the other loops is the one that the kernel runs.
      const auto shorter = [](const map::Loop& a, const map::Loop& b) { return a.count < b.count; };
      std::iter_swap(std::max_element(loops.begin(), loops.end() - 1, shorter), loops.end() - 2);
      shuffle.slots.resize(first_slot + outline.slots_of_stream[stream], {{part.from, 0}, loops});
      for (int vector = 0; vector < outline.vectors; ++vector) {
        fill_windows(outline, vector, stream,
                     &shuffle.windows[vector * outline.slots + first_slot]);
      }
    }
    for (int vector = 0; finish_ == Finish::kMasks && vector < outline.vectors; ++vector) {
      ShuffleTable::VectorMasks& masks = shuffle.masks.emplace_back();
      const Byte* bytes = vector_at(outline.rows, vector);
      for (int i = 0; i < vector_bytes_; ++i) {
        masks.keep[i] = bytes[i].keep;
        masks.flip[i] = bytes[i].flip;
      }
    }
    shuffle.table = {.rows = outline.rows,
                     .bytes = outline.rows * period_.size(),
                     .row_step = parts_[0].loops[depth_ - 1].dst_step,
                     .vectors = outline.vectors,
                     .slots = outline.slots,
                     .windows = shuffle.windows.data(),
                     .masks = finish_ == Finish::kMasks ? shuffle.masks.data() : nullptr};
    return shuffle;
  }

 private:
  int stream_of(const Part& part) {
    for (int i = 0; i < stream_count_; ++i) {
      const Part& other = *streams_[i].first;
      if (other.from == part.from &&
          std::equal(part.loops.begin(), part.loops.begin() + depth_, other.loops.begin())) {
        return i;
      }
    }
    if (stream_count_ == kMaxSlots) return kMaxSlots;
    streams_[stream_count_] = {&part, part.loops[depth_ - 1].src_step, {}};
    return stream_count_++;
  }

  void trace_cells(const Part& part, int stream, std::size_t level, std::int64_t dst,
                   std::int64_t src, std::span<const unsigned char> constants) {
    if (level < part.loops.size()) {
      const map::Loop& loop = part.loops[level];
      for (std::int64_t i = 0; i < loop.count; ++i) {
        trace_cells(part, stream, level + 1, dst + i * loop.dst_step, src + i * loop.src_step,
                    constants);
      }
      return;
    }
    const Masks* masks = part.masks();
    if (masks != nullptr || stream == Byte::kConstant) finish_ = Finish::kMasks;
    if (part.needs_stages()) finish_ = Finish::kToFloat;
    for (std::int64_t i = 0; i < part.dst_cell_bytes; ++i) {
      bytes_[dst + i] = stream == Byte::kConstant ? Byte{0, stream, 0, constants[src + i]}
                        : masks != nullptr ? Byte{src + i, stream, masks->keep[i % kLaneBytes],
                                                  masks->flip[i % kLaneBytes]}
                                           : Byte{src + i, stream, 0xff, 0};
    }
    // A lookup gives zero for a byte that no window supplies.
    for (std::int64_t i = part.src_cell_bytes; i < part.dst_cell_bytes; ++i) {
      bytes_[dst + i].stream = Byte::kConstant;
    }
    if (stream != Byte::kConstant) {
      streams_[stream].offsets = streams_[stream].offsets.hull({src, src + part.src_cell_bytes});
    }
  }

  /// Scratch memory has room for a window past the end of all that is in it.
  bool windows_fit(std::int64_t rows) const {
    return std::all_of(streams_, streams_ + stream_count_, [&](const Stream& stream) {
      return stream.first->from.is_scratch || stream.reach(rows).size() >= kLaneBytes;
    });
  }

  /// Extends bytes_ from the first row to so many.
  void unroll(std::int64_t rows) {
    for (std::int64_t i = unrolled_rows_ * period_.size(); i < rows * period_.size(); ++i) {
      Byte& byte = bytes_[i] = bytes_[i - period_.size()];
      if (byte.stream != Byte::kConstant) byte.offset += streams_[byte.stream].row_step;
    }
    unrolled_rows_ = std::max(unrolled_rows_, rows);
  }

  const Byte* vector_at(std::int64_t rows, int vector) const {
    return bytes_ +
           std::min<std::int64_t>(vector * vector_bytes_, rows * period_.size() - vector_bytes_);
  }

  /// Covers what `stream` gives to some bytes with as few windows as can be. Calls
  /// `take(window, start, covered)` for each, with one bit per byte, and returns their number.
  template <class Take>
  static int cover(const Byte* bytes, int count, int stream, Take take) {
    std::uint32_t left = 0;
    for (int i = 0; i < count; ++i) left |= std::uint32_t{bytes[i].stream == stream} << i;
    int windows = 0;
    for (; left != 0; ++windows) {
      std::int64_t start = std::numeric_limits<std::int64_t>::max();
      for (std::uint32_t bits = left; bits != 0; bits &= bits - 1) {
        start = std::min(start, bytes[std::countr_zero(bits)].offset);
      }
      std::uint32_t covered = 0;
      for (std::uint32_t bits = left; bits != 0; bits &= bits - 1) {
        if (bytes[std::countr_zero(bits)].offset < start + kLaneBytes) covered |= bits & -bits;
      }
      take(windows, start, covered);
      left &= ~covered;
    }
    return windows;
  }

  Outline measure(std::int64_t rows, int vectors, bool broadcast) const {
    Outline outline = {.rows = rows, .vectors = vectors, .broadcast = broadcast};
    const int width = broadcast ? vector_bytes_ : kLaneBytes;
    for (int stream = 0; stream < stream_count_; ++stream) {
      int& slots = outline.slots_of_stream[stream];
      for (int vector = 0; vector < vectors; ++vector) {
        for (int at = 0; at < vector_bytes_; at += width) {
          slots =
              std::max(slots, cover(vector_at(rows, vector) + at, width, stream, [](auto...) {}));
        }
      }
      outline.slots += slots;
      if (outline.slots > kMaxSlots) return {};
    }
    if (kernels().shuffle(vectors, outline.slots, broadcast, finish_) == nullptr) return {};
    const bool in_registers = vectors <= ShuffleTable::kMaxVectorsInRegisters &&
                              outline.slots <= ShuffleTable::kMaxSlotsInRegisters;
    const double per_slot = (width == vector_bytes_ ? 0.6 : 1.0) + (in_registers ? 0 : 0.6);
    const double per_vector = std::max(1.0, outline.slots * per_slot) + (in_registers ? 0 : 1.5);
    const double per_period = vectors * per_vector + 0.5 + 0.25 * outline.slots;
    outline.cycles =
        ceil_div(parts_[0].loops[depth_ - 1].count, rows) * per_period + 4 + outline.slots;
    for (std::size_t i = 0; i + 1 < depth_; ++i) outline.cycles *= parts_[0].loops[i].count;
    return outline;
  }

  void fill_windows(const Outline& outline, int vector, int stream,
                    ShuffleTable::Window* windows) const {
    const Interval reach = streams_[stream].reach(outline.rows);
    for (int slot = 0; slot < outline.slots_of_stream[stream]; ++slot) {
      std::fill_n(windows[slot].indexes, kMaxVectorBytes, kNoByte);
      std::fill_n(windows[slot].lane_offsets, 2, reach.lo);
    }
    const std::int64_t last_start = std::max(reach.lo, reach.hi - kLaneBytes);
    const int width = outline.broadcast ? vector_bytes_ : kLaneBytes;
    for (int at = 0; at < vector_bytes_; at += width) {
      const Byte* bytes = vector_at(outline.rows, vector) + at;
      cover(bytes, width, stream, [&](int slot, std::int64_t start, std::uint32_t covered) {
        start = std::min(start, last_start);
        windows[slot].lane_offsets[at / kLaneBytes] = start;
        for (; covered != 0; covered &= covered - 1) {
          const int i = std::countr_zero(covered);
          windows[slot].indexes[at + i] = static_cast<unsigned char>(bytes[i].offset - start);
        }
      });
    }
  }

  Parts parts_;
  std::size_t depth_;
  Interval period_;
  int vector_bytes_ = kernels().vector_bytes;
  Finish finish_ = Finish::kNone;
  int stream_count_ = 0;
  std::int64_t unrolled_rows_ = 1;
  Stream streams_[kMaxSlots];
  Byte bytes_[kMaxVectors * kMaxVectorBytes];
};

}  // namespace

std::optional<Shuffle> plan_shuffle(Parts parts, std::size_t depth,
                                    std::span<const unsigned char> constants,
                                    double cycles_to_beat) {
  const Interval period = dense_period(parts, depth);
  if (kernels().shuffle == nullptr || period.empty() || period.size() > kMaxShuffledPeriodBytes) {
    return std::nullopt;
  }
  ShufflePlanner planner(parts, depth, period);
  if (!planner.trace(constants)) return std::nullopt;
  const Outline outline = planner.best_outline();
  if (outline.cycles >= cycles_to_beat) return std::nullopt;
  return planner.build(outline);
}

}  // namespace restride::cpu

#include "cpu/select/shuffles.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "cpu/kernel_set.h"
#include "cpu/select/period.h"
#include "cpu/select/zips.h"

namespace restride::cpu {
namespace {

constexpr int kMaxSlots = ShuffleTable::kMaxSlots;
constexpr int kMaxVectorBytes = sizeof(ShuffleTable::Window::indexes);
constexpr int kMaxVectors = ShuffleTable::kMaxVectors;
/// How many lengths of table are compared.
constexpr int kMaxCandidates = 3;

using Byte = Period::Byte;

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
  explicit ShufflePlanner(const Period& period) : period_(period) {
    std::copy(period.bytes().begin(), period.bytes().end(), bytes_);
  }

  Outline best_outline() {
    const map::Loop& rows = period_.rows();
    const std::int64_t most_rows = rows.dst_step == row_bytes_ ? rows.count : 1;
    Outline best;
    for (int vectors = 1, candidates = 0; vectors <= kMaxVectors && candidates < kMaxCandidates;
         ++vectors) {
      const std::int64_t count = std::min(most_rows, vectors * vector_bytes_ / row_bytes_);
      const std::int64_t bytes = count * row_bytes_;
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
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      const int first_slot = static_cast<int>(shuffle.slots.size());
      shuffle.slots.resize(first_slot + outline.slots_of_stream[stream], period_.slot(stream, 0));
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
                     .bytes = outline.rows * row_bytes_,
                     .row_step = period_.rows().dst_step,
                     .vectors = outline.vectors,
                     .slots = outline.slots,
                     .windows = shuffle.windows.data(),
                     .masks = finish_ == Finish::kMasks ? shuffle.masks.data() : nullptr};
    return shuffle;
  }

 private:
  /// Scratch memory has room for a window past the end of all that is in it.
  bool windows_fit(std::int64_t rows) const {
    return std::all_of(streams_.begin(), streams_.end(), [&](const Period::Stream& stream) {
      return stream.first->from.is_scratch || stream.reach(rows).size() >= kLaneBytes;
    });
  }

  /// Extends bytes_ from the first row to so many.
  void unroll(std::int64_t rows) {
    for (std::int64_t i = unrolled_rows_ * row_bytes_; i < rows * row_bytes_; ++i) {
      Byte& byte = bytes_[i] = bytes_[i - row_bytes_];
      if (byte.stream != Byte::kConstant) byte.offset += streams_[byte.stream].row_step;
    }
    unrolled_rows_ = std::max(unrolled_rows_, rows);
  }

  const Byte* vector_at(std::int64_t rows, int vector) const {
    return bytes_ +
           std::min<std::int64_t>(vector * vector_bytes_, rows * row_bytes_ - vector_bytes_);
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
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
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
    outline.cycles = ceil_div(period_.rows().count, rows) * per_period + 4 + outline.slots;
    outline.cycles *= static_cast<double>(period_.planes());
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

  const Period& period_;
  std::span<const Period::Stream> streams_ = period_.streams();
  std::int64_t row_bytes_ = std::ssize(period_.bytes());
  Finish finish_ = period_.finish();
  int vector_bytes_ = kernels().vector_bytes;
  std::int64_t unrolled_rows_ = 1;
  Byte bytes_[kMaxVectors * kMaxVectorBytes];
};

}  // namespace

std::optional<Shuffle> plan_shuffle(Parts parts, std::size_t depth,
                                    std::span<const unsigned char> constants,
                                    double cycles_to_beat) {
  if (kernels().shuffle == nullptr) return std::nullopt;
  const Period period(parts, depth, constants);
  if (period.bytes().empty()) return std::nullopt;
  ShufflePlanner planner(period);
  const Outline outline = planner.best_outline();
  if (auto zip = plan_zip(period, std::min(outline.cycles, cycles_to_beat))) return zip;
  if (outline.cycles >= cycles_to_beat) return std::nullopt;
  return planner.build(outline);
}

}  // namespace restride::cpu

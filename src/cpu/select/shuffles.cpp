#include "cpu/select/shuffles.h"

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

using Byte = Period::Byte;

class ShufflePlanner {
 public:
  explicit ShufflePlanner(const Period& period) : period_(period) {
    std::copy(period.bytes().begin(), period.bytes().end(), bytes_);
  }

  ShuffleOutline best_outline() {
    const map::Loop& loop = period_.loop();
    // A round can hold several periods only if there are no gaps between them.
    const std::int64_t most_periods = loop.dst_step == period_bytes_ ? loop.count : 1;
    ShuffleOutline best;
    for (int vectors = 1, lengths = 0; vectors <= kMaxVectors && lengths < kMaxShuffleTableLengths;
         ++vectors) {
      const std::int64_t count = std::min(most_periods, vectors * vector_bytes_ / period_bytes_);
      const std::int64_t bytes = count * period_bytes_;
      if (bytes < vector_bytes_ || bytes <= (vectors - 1) * vector_bytes_ || !windows_fit(count)) {
        continue;
      }
      ++lengths;
      unroll(count);
      for (const bool broadcast : {false, true}) {
        const ShuffleOutline outline = measure(count, vectors, broadcast);
        if (outline.cycles < best.cycles) best = outline;
      }
      if (bytes == vectors * vector_bytes_ && vectors > 1) break;
    }
    return best;
  }

  Shuffle build(const ShuffleOutline& outline) {
    unroll(outline.periods);
    Shuffle shuffle = {};
    shuffle.kernel = kernels().shuffle(outline.vectors, outline.slots, outline.broadcast, finish_);
    shuffle.slots.reserve(outline.slots);
    shuffle.windows.resize(outline.vectors * outline.slots);
    for (int source = 0; source < std::ssize(sources_); ++source) {
      const int first_slot = static_cast<int>(shuffle.slots.size());
      shuffle.slots.resize(first_slot + outline.slots_of_source[source], period_.slot(source, 0));
      for (int vector = 0; vector < outline.vectors; ++vector) {
        fill_windows(outline, vector, source,
                     &shuffle.windows[vector * outline.slots + first_slot]);
      }
    }
    for (int vector = 0; finish_ == Finish::kMasks && vector < outline.vectors; ++vector) {
      ShuffleTable::VectorMasks& masks = shuffle.masks.emplace_back();
      const Byte* bytes = vector_at(outline.periods, vector);
      for (int i = 0; i < vector_bytes_; ++i) {
        masks.keep[i] = bytes[i].keep;
        masks.flip[i] = bytes[i].flip;
      }
    }
    shuffle.table = {.periods = outline.periods,
                     .bytes = outline.periods * period_bytes_,
                     .period_step = period_.loop().dst_step,
                     .vectors = outline.vectors,
                     .slots = outline.slots,
                     .windows = shuffle.windows.data(),
                     .masks = finish_ == Finish::kMasks ? shuffle.masks.data() : nullptr};
    return shuffle;
  }

 private:
  /// Whether a round reads enough of each source to hold a window. In scratch memory a window may
  /// reach past the end.
  bool windows_fit(std::int64_t periods) const {
    return std::all_of(sources_.begin(), sources_.end(), [&](const Period::Source& source) {
      return source.first->from.is_scratch || source.reach(periods).size() >= kLaneBytes;
    });
  }

  /// Extends bytes_ from the first period to so many.
  void unroll(std::int64_t periods) {
    for (std::int64_t i = unrolled_periods_ * period_bytes_; i < periods * period_bytes_; ++i) {
      Byte& byte = bytes_[i] = bytes_[i - period_bytes_];
      if (byte.source != Byte::kConstant) byte.offset += sources_[byte.source].step;
    }
    unrolled_periods_ = std::max(unrolled_periods_, periods);
  }

  /// The last vector of a round moves back, so that it ends where the round does.
  const Byte* vector_at(std::int64_t periods, int vector) const {
    return bytes_ +
           std::min<std::int64_t>(vector * vector_bytes_, periods * period_bytes_ - vector_bytes_);
  }

  /// Finds the fewest windows that hold all that `source` gives to some bytes, and returns their
  /// number. Calls `take(window, start, covered)` for each, where `covered` has a bit for each
  /// byte.
  template <class Take>
  static int cover(const Byte* bytes, int count, int source, Take take) {
    std::uint32_t left = 0;
    for (int i = 0; i < count; ++i) left |= std::uint32_t{bytes[i].source == source} << i;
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

  ShuffleOutline measure(std::int64_t periods, int vectors, bool broadcast) const {
    ShuffleOutline outline = {.periods = periods, .vectors = vectors, .broadcast = broadcast};
    const int width = broadcast ? vector_bytes_ : kLaneBytes;
    for (int source = 0; source < std::ssize(sources_); ++source) {
      int& slots = outline.slots_of_source[source];
      for (int vector = 0; vector < vectors; ++vector) {
        for (int at = 0; at < vector_bytes_; at += width) {
          slots = std::max(slots,
                           cover(vector_at(periods, vector) + at, width, source, [](auto...) {}));
        }
      }
      outline.slots += slots;
      if (outline.slots > kMaxSlots) return {};
    }
    if (kernels().shuffle(vectors, outline.slots, broadcast, finish_) == nullptr) return {};
    const bool in_registers = vectors <= ShuffleTable::kMaxVectorsInRegisters &&
                              outline.slots <= ShuffleTable::kMaxSlotsInRegisters;
    // A window takes one load and one lookup. It takes another load for a second lane, and one more
    // if the table is not in registers.
    const double per_slot = (width == vector_bytes_ ? 0.6 : 1.0) + (in_registers ? 0 : 0.6);
    const double per_vector = std::max(1.0, outline.slots * per_slot) + (in_registers ? 0 : 1.5);
    const double per_round = vectors * per_vector + 0.5 + 0.25 * outline.slots;
    outline.cycles = ceil_div(period_.loop().count, periods) * per_round + 4 + outline.slots;
    outline.cycles *= static_cast<double>(period_.planes());
    return outline;
  }

  void fill_windows(const ShuffleOutline& outline, int vector, int source,
                    ShuffleTable::Window* windows) const {
    const Interval reach = sources_[source].reach(outline.periods);
    for (int slot = 0; slot < outline.slots_of_source[source]; ++slot) {
      std::fill_n(windows[slot].indexes, kMaxVectorBytes, kNoByte);
      std::fill_n(windows[slot].lane_offsets, 2, reach.lo);
    }
    const std::int64_t last_start = std::max(reach.lo, reach.hi - kLaneBytes);
    const int width = outline.broadcast ? vector_bytes_ : kLaneBytes;
    for (int at = 0; at < vector_bytes_; at += width) {
      const Byte* bytes = vector_at(outline.periods, vector) + at;
      cover(bytes, width, source, [&](int slot, std::int64_t start, std::uint32_t covered) {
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
  std::span<const Period::Source> sources_ = period_.sources();
  std::int64_t period_bytes_ = std::ssize(period_.bytes());
  Finish finish_ = period_.finish();
  int vector_bytes_ = kernels().vector_bytes;
  std::int64_t unrolled_periods_ = 1;
  Byte bytes_[kMaxVectors * kMaxVectorBytes];
};

}  // namespace

ShuffleOutline propose_shuffle(const Period& period) {
  return ShufflePlanner(period).best_outline();
}

Shuffle build_shuffle(const Period& period, const ShuffleOutline& outline) {
  return ShufflePlanner(period).build(outline);
}

}  // namespace restride::cpu

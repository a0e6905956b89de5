#include "cpu/select/shuffles.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "cpu/kernel_set.h"
#include "cpu/select/rows.h"

namespace restride::cpu {
namespace {

constexpr int kMaxSlots = ShuffleTable::kMaxSlots;

/// The bytes that one window of each slot supplies: a lane, or a whole vector.
int width_of(const ShuffleOutline& outline) {
  return outline.windows == Windows::kPerLane ? kLaneBytes : kernels().vector_bytes;
}

int window_bytes_of(const ShuffleOutline& outline) {
  return outline.windows == Windows::kWide ? kWideWindowBytes : kLaneBytes;
}

/// What one slot adds to the time of a vector.
double slot_cycles(const ShuffleOutline& outline) {
  if (outline.windows == Windows::kWide) return kWideSlotCycles;
  return width_of(outline) == kernels().vector_bytes ? kOneLoadSlotCycles : kTwoLoadSlotCycles;
}

/// Whether a round reads enough of each source to hold a window. In scratch memory a window of
/// 16 bytes may reach past the end.
bool windows_fit(const Period& period, const ShuffleOutline& outline) {
  const int bytes = window_bytes_of(outline);
  const auto holds_window = [&](const Period::Source& source) {
    return (source.first->from.is_scratch && bytes == kLaneBytes) ||
           source.reach(outline.periods).size() >= bytes;
  };
  return std::all_of(period.sources().begin(), period.sources().end(), holds_window);
}

/// Counts the slots of a table with these periods, vectors and kind of window, and its cycles.
ShuffleOutline measured(const Period& period, ShuffleOutline outline) {
  if (!windows_fit(period, outline)) return {};
  const int width = width_of(outline);
  for (int vector = 0; vector < outline.vectors; ++vector) {
    for (int at = 0; at < kernels().vector_bytes; at += width) {
      int slots[kMaxSlots] = {};
      for (const WindowCover& window :
           cover(period.vector_of_round(outline.periods, vector).subspan(at, width),
                 window_bytes_of(outline))) {
        if (++slots[window.source] <= outline.slots_of_source[window.source]) continue;
        ++outline.slots_of_source[window.source];
        if (++outline.slots > kMaxSlots) return {};
      }
    }
  }
  const double per_vector =
      std::max(store_cycles(kernels().vector_bytes, outline.periods * period.loop().dst_step),
               outline.slots * slot_cycles(outline));
  const double per_round = outline.vectors * per_vector + 0.5 + 0.25 * outline.slots;
  outline.cycles = ceil_div(period.loop().count, outline.periods) * per_round + 4 + outline.slots;
  outline.cycles *= static_cast<double>(period.planes());
  return outline;
}

void fill_windows(const Period& period, const ShuffleOutline& outline, int vector,
                  ShuffleTable::Window* windows) {
  int first_slots[kMaxSlots] = {};
  for (int source = 0, slot = 0; source < std::ssize(period.sources()); ++source) {
    first_slots[source] = slot;
    for (int i = 0; i < outline.slots_of_source[source]; ++i, ++slot) {
      // A slot that this vector does not need still loads, so it must point at its source.
      std::fill(std::begin(windows[slot].indexes), std::end(windows[slot].indexes), kNoByte);
      std::fill_n(windows[slot].lane_offsets, 2,
                  period.sources()[source].reach(outline.periods).lo);
    }
  }
  for (int at = 0; at < kernels().vector_bytes; at += width_of(outline)) {
    const auto bytes =
        period.vector_of_round(outline.periods, vector).subspan(at, width_of(outline));
    int used[kMaxSlots] = {};
    for (const WindowCover& found : cover(bytes, window_bytes_of(outline))) {
      ShuffleTable::Window& window = windows[first_slots[found.source] + used[found.source]++];
      const std::int64_t start =
          found.start_within(period.sources()[found.source].reach(outline.periods));
      window.lane_offsets[at / kLaneBytes] = start;
      set_indexes(bytes, found, start, window.indexes + at);
    }
  }
}

/// Starting anew at an aligned period writes some cells twice, which must not be converted in
/// place.
void fill_alignments(ShuffleTable& table, const Period& period) {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  if (table.periods * table.period_step % vector_bytes != 0 || period.may_change_its_source() ||
      period.loop().count < kMinAlignedRounds * table.periods) {
    return;
  }
  for (std::int64_t periods = std::min(table.periods, vector_bytes); periods-- > 0;) {
    table.periods_to_alignment[periods * table.period_step & (vector_bytes - 1)] = periods;
  }
}

/// Whether, for most of its stores, the shuffle will soon write the address that lies `bytes`
/// further on. It will not in a tile, whose rows are short and far apart.
bool writes_long_stretches(const Period& period, std::int64_t bytes) {
  const map::Loop planes = period.slot(0, 0).loops.end()[-2];
  std::int64_t stretch = period.loop().count * period.loop().dst_step;
  if (planes.count > 1 && planes.dst_step <= stretch + bytes) {
    stretch = planes.count * planes.dst_step;
  }
  return stretch >= 2 * bytes;
}

}  // namespace

ShuffleOutline propose_shuffle(const Period& period) {
  const int vector_bytes = kernels().vector_bytes;
  ShuffleOutline best;
  if (std::ssize(period.sources()) > kMaxSlots ||
      shuffle_kernel_for(1, 1, Windows::kPerLane, period.finish()) == nullptr) {
    return best;
  }
  const bool has_wide_windows =
      shuffle_kernel_for(1, 1, Windows::kWide, period.finish()) != nullptr;
  const auto consider = [&](std::int64_t periods, int vectors) {
    const std::int64_t bytes = periods * period.size();
    if (bytes < vector_bytes || bytes <= (vectors - 1) * vector_bytes) return;
    const auto slots_with = [&](Windows windows) {
      const ShuffleOutline outline =
          measured(period, {.periods = periods, .vectors = vectors, .windows = windows});
      if (outline.cycles < best.cycles) best = outline;
      return outline.slots;
    };
    // With a single slot, the store takes as long as the two loads do.
    if (slots_with(Windows::kPerLane) == 1 || vector_bytes == kLaneBytes) return;
    slots_with(Windows::kBroadcast);
    if (has_wide_windows) slots_with(Windows::kWide);
  };
  for (int vectors = 1; vectors <= ShuffleTable::kMaxVectors; ++vectors) {
    const std::int64_t most =
        std::min(period.adjacent_periods(), vectors * vector_bytes / period.size());
    // Fewer periods may make the stores start at multiples of 4, where they are much cheaper.
    const std::int64_t even = most - most % (4 / std::gcd<std::int64_t>(period.size(), 4));
    consider(most, vectors);
    if (even < most) consider(even, vectors);
    if (most * period.size() == vectors * vector_bytes && vectors > 1) break;
  }
  return best;
}

Shuffle build_shuffle(const Period& period, const ShuffleOutline& outline, std::int64_t dst_ahead) {
  const auto table = std::make_shared<ShuffleTable>();
  table->periods = outline.periods;
  table->bytes = outline.periods * period.size();
  table->period_step = period.loop().dst_step;
  if (dst_ahead != 0 && writes_long_stretches(period, dst_ahead)) {
    table->prefetched_rounds_ahead = ceil_div(dst_ahead, table->bytes);
  }
  for (int vector = 0; vector < outline.vectors; ++vector) {
    fill_windows(period, outline, vector, table->windows[vector]);
    if (period.finish() == Finish::kNone) continue;
    table->masks[vector] = masks_of(period.vector_of_round(outline.periods, vector));
  }
  fill_alignments(*table, period);
  Shuffle shuffle = {
      shuffle_kernel_for(outline.vectors, outline.slots, outline.windows, period.finish()),
      table,
      {},
      kShuffle};
  shuffle.slots.reserve(outline.slots);
  for (int source = 0; source < std::ssize(period.sources()); ++source) {
    shuffle.slots.insert(shuffle.slots.end(), outline.slots_of_source[source],
                         period.slot(source, 0));
  }
  return shuffle;
}

}  // namespace restride::cpu

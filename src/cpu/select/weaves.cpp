#include "cpu/select/weaves.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "cpu/kernel_set.h"
#include "cpu/select/rows.h"

namespace restride::cpu {
namespace {

using Bytes = std::span<const Period::Byte>;

/// A table together with the lists that it points into.
struct OwnedTable : WeaveTable {
  std::vector<Entry> entry_list;
  std::vector<Window> window_list;
  std::vector<Masks> mask_list;
};

std::int64_t vectors_of_round(const Period& period, const WeaveOutline& outline) {
  return ceil_div(outline.periods_per_round * period.size(), kernels().vector_bytes);
}

/// How far a source moves from one half of a batch to the other.
std::int64_t half_batch_step(const Period::Source& source, const WeaveOutline& outline) {
  return outline.rounds_per_batch / 2 * outline.periods_per_round * source.step;
}

/// The offsets at which the rounds of one half of a batch may load, counted from each round's own
/// source: what that round reads, and on to what a round of the other half does.
Interval allowed_loads(const Period::Source& source, const WeaveOutline& outline, int half) {
  const Interval own = source.reach(outline.periods_per_round);
  return own.hull(own.shifted((half == 0 ? 1 : -1) * half_batch_step(source, outline)));
}

bool windows_fit(const Period& period, const WeaveOutline& outline) {
  const auto holds_window = [&](const Period::Source& source) {
    return source.first->from.is_scratch || allowed_loads(source, outline, 0).size() >= kLaneBytes;
  };
  return std::all_of(period.sources().begin(), period.sources().end(), holds_window);
}

/// Whether the bytes of a vector are neighbours in one source.
bool is_one_load(Bytes bytes) {
  const auto breaks_row = [](const Period::Byte& a, const Period::Byte& b) {
    return a.source != b.source || a.offset + 1 != b.offset;
  };
  return std::adjacent_find(bytes.begin(), bytes.end(), breaks_row) == bytes.end();
}

/// The cycles of a weave whose vectors take so many windows on average.
double cycles_of(const Period& period, const WeaveOutline& outline, double windows) {
  const std::int64_t round_step = outline.periods_per_round * period.loop().dst_step;
  const double per_store = store_cycles(kernels().vector_bytes, round_step);
  const double stores =
      std::max(1.0, static_cast<double>(period.in_destination(kLaneBytes)) / kLaneBytes);
  const double per_entry =
      outline.rounds_per_batch *
          (kWeaveCyclesPerVector + std::max(windows * kWindowCycles, stores * per_store)) +
      kWeaveCyclesPerEntry * (1 + windows);
  const double per_batch = static_cast<double>(vectors_of_round(period, outline)) * per_entry +
                           static_cast<double>(period.sources().size()) + kWeaveCyclesPerBatch;
  const std::int64_t batches =
      ceil_div(period.loop().count, outline.rounds_per_batch * outline.periods_per_round);
  return static_cast<double>(period.planes() * batches) * per_batch;
}

double mean_windows(const Period& period, const WeaveOutline& outline) {
  const std::int64_t vectors = vectors_of_round(period, outline);
  std::size_t total = 0;
  for (std::int64_t vector = 0; vector < vectors; ++vector) {
    const Bytes bytes = period.vector_of_round(outline.periods_per_round, vector);
    if (is_one_load(bytes)) continue;
    std::size_t most = 0;
    for (std::size_t at = 0; at < bytes.size(); at += kLaneBytes) {
      most = std::max(most, cover(bytes.subspan(at, kLaneBytes)).size());
    }
    total += most;
  }
  return static_cast<double>(total) / static_cast<double>(vectors);
}

/// Points one lane of a window at the bytes that `found` covers.
void aim_lane(WeaveTable::Window& window, int lane, Bytes bytes, const WindowCover& found,
              const Period& period, const WeaveOutline& outline) {
  const Period::Source& source = period.sources()[found.source];
  window.slots[lane] = found.source;
  window.round_steps[lane] = outline.periods_per_round * source.step;
  for (int half = 0; half < 2; ++half) {
    const std::int64_t start = found.start_within(allowed_loads(source, outline, half));
    window.offsets[half][lane] = start + half * half_batch_step(source, outline);
    set_indexes(bytes, found, start, window.indexes[half] + lane * kLaneBytes);
  }
}

/// Appends the windows of one vector. If one lane needs fewer than the other, its spare windows
/// load what the other lane's do, and take no byte from that.
void add_windows(std::vector<WeaveTable::Window>& windows, Bytes bytes, const Period& period,
                 const WeaveOutline& outline) {
  const std::size_t first = windows.size();
  const auto lanes = static_cast<int>(bytes.size() / kLaneBytes);
  for (int lane = 0; lane < lanes; ++lane) {
    const Bytes own = bytes.subspan(lane * kLaneBytes, kLaneBytes);
    std::size_t next = first;
    for (const WindowCover& found : cover(own)) {
      if (next == windows.size()) {
        WeaveTable::Window& added = windows.emplace_back();
        std::memset(added.indexes, kNoByte, sizeof added.indexes);
        aim_lane(added, 1 - lane, own, {found.source, found.start, 0}, period, outline);
      }
      aim_lane(windows[next++], lane, own, found, period, outline);
    }
  }
}

}  // namespace

std::optional<WeaveOutline> propose_weave(const Period& period) {
  // Vectors and batches overlap where they move back, and would convert such cells twice.
  if (period.may_change_its_source()) return std::nullopt;
  std::optional<WeaveOutline> best;
  const std::int64_t fewest = ceil_div(kernels().vector_bytes, period.size());
  const std::int64_t most =
      std::clamp<std::int64_t>(kMaxWovenRoundBytes / period.size(), 1 + (period.size() % 4 != 0),
                               2 * kernels().vector_bytes);
  for (const int rounds : {8, 4, 2}) {
    if (kernels().weave(rounds, period.finish()) == nullptr) continue;
    const std::int64_t limit =
        std::min({most, period.adjacent_periods(), period.loop().count / rounds});
    for (std::int64_t periods = fewest; periods <= limit; ++periods) {
      // Counting windows takes long, and hardly depends on these two numbers.
      WeaveOutline outline = {periods, rounds, 0};
      outline.cycles = cycles_of(period, outline, 1);
      if ((!best || outline.cycles < best->cycles) && windows_fit(period, outline)) best = outline;
    }
  }
  if (best) best->cycles = cycles_of(period, *best, mean_windows(period, *best));
  return best;
}

Shuffle build_weave(const Period& period, const WeaveOutline& outline) {
  const std::int64_t periods = outline.periods_per_round;
  const auto table = std::make_shared<OwnedTable>();
  std::vector<WeaveTable::Window>& windows = table->window_list;
  for (std::int64_t vector = 0; vector < vectors_of_round(period, outline); ++vector) {
    const Bytes bytes = period.vector_of_round(periods, vector);
    const std::size_t first = windows.size();
    const bool one_load = is_one_load(bytes);
    if (one_load) {
      aim_lane(windows.emplace_back(), 0, bytes, {bytes[0].source, bytes[0].offset, 0}, period,
               outline);
    } else {
      add_windows(windows, bytes, period, outline);
    }
    table->entry_list.push_back({period.in_destination(bytes.data() - period.bytes().data()),
                                 static_cast<int>(windows.size() - first), one_load});
    if (period.finish() != Finish::kNone) table->mask_list.push_back(masks_of(bytes));
  }
  static_cast<WeaveTable&>(*table) = {.periods = periods,
                                      .period_step = period.loop().dst_step,
                                      .slots = static_cast<int>(period.sources().size()),
                                      .vector_count = static_cast<int>(table->entry_list.size()),
                                      .vectors = table->entry_list.data(),
                                      .windows = windows.data(),
                                      .masks = table->mask_list.data()};
  Shuffle weave = {kernels().weave(outline.rounds_per_batch, period.finish()),
                   std::shared_ptr<const WeaveTable>(table),
                   {},
                   kWeave};
  weave.slots.reserve(table->slots);
  for (int source = 0; source < table->slots; ++source)
    weave.slots.push_back(period.slot(source, 0));
  return weave;
}

}  // namespace restride::cpu

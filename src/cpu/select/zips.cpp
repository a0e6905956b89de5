#include "cpu/select/zips.h"

#include <algorithm>
#include <memory>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

using Byte = Period::Byte;

/// The columns that a period reads. Each is as wide as the step of the period's sources.
class Columns {
 public:
  explicit Columns(const Period& period) : cell_bytes_(period.sources()[0].step) {
    for (const Byte& byte : period.bytes()) {
      if (byte.source != Byte::kConstant && index_of(byte) == std::ssize(starts)) {
        starts.push_back(byte);
      }
    }
  }

  std::int64_t index_of(const Byte& byte) const {
    const auto holds = [&](const Byte& start) {
      return start.source == byte.source && byte.offset >= start.offset &&
             byte.offset < start.offset + cell_bytes_;
    };
    return std::find_if(starts.begin(), starts.end(), holds) - starts.begin();
  }

  /// The first byte of each.
  detail::SmallVector<Byte, kLaneBytes> starts;

 private:
  std::int64_t cell_bytes_;
};

/// Fills the two lookups that make the last 16 bytes of a round from its last two lanes.
void fill_last_lane(ZipTable& table) {
  const std::int64_t used_of_lane = table.used_of_lane;
  for (int i = 0; i < kMaxVectorBytes; ++i) {
    const auto index = i % kLaneBytes - kLaneBytes + used_of_lane;
    table.tail_indexes[0][i] = index < 0 ? index + used_of_lane : kNoByte;
    table.tail_indexes[1][i] = index < 0 ? kNoByte : index;
  }
}

}  // namespace

std::optional<ZipOutline> propose_zip(const Period& period) {
  const std::span<const Period::Source> sources = period.sources();
  const std::int64_t period_bytes = period.size();
  const std::int64_t cell = sources[0].step;
  const auto is_dense = [&](const Period::Source& source) { return source.step == cell; };
  if (cell <= 0 || !is_register_width(cell) || period_bytes > kLaneBytes ||
      period.loop().dst_step != period_bytes || period.finish() > Finish::kCarryingMasks ||
      !std::all_of(sources.begin(), sources.end(), is_dense)) {
    return std::nullopt;
  }
  const Columns columns(period);
  const auto is_whole = [&](const Byte& start) {
    return start.offset + cell <= sources[start.source].offsets.hi;
  };
  // Where periods do not fill a lane, the kernel briefly leaves junk in the destination. Cells that
  // come through scratch memory may be on their way back to where they lie, in a run in place, and
  // another thread may be reading them there.
  const auto may_be_in_place = [](const Period::Source& source) {
    return source.first->from.is_scratch && !source.first->to.is_scratch;
  };
  const auto side = static_cast<int>(std::bit_ceil(columns.starts.size()));
  const std::int64_t used_of_lane = kLaneBytes / side / cell * period_bytes;
  const std::int64_t periods = kernels().vector_bytes / cell;
  if (side < kMinZipSide || used_of_lane > kLaneBytes || 2 * used_of_lane < kLaneBytes ||
      period.loop().count < periods ||
      (used_of_lane < kLaneBytes && std::any_of(sources.begin(), sources.end(), may_be_in_place)) ||
      !std::all_of(columns.starts.begin(), columns.starts.end(), is_whole)) {
    return std::nullopt;
  }
  const int stores = side * kernels().vector_bytes / kLaneBytes;
  const double per_round = std::max<double>(
      stores, kCyclesPerInstruction * (side + square_instructions(side) + 2 * stores));
  const double per_plane = static_cast<double>(ceil_div(period.loop().count, periods)) * per_round;
  return ZipOutline{side, (per_plane + side) * static_cast<double>(period.planes())};
}

Shuffle build_zip(const Period& period, const ZipOutline& outline) {
  const std::int64_t period_bytes = period.size();
  const std::int64_t cell = period.sources()[0].step;
  const std::int64_t periods_per_lane = kLaneBytes / outline.side / cell;
  const Columns columns(period);
  const auto table = std::make_shared<ZipTable>();
  table->periods = kernels().vector_bytes / cell;
  table->period_bytes = period_bytes;
  table->used_of_lane = periods_per_lane * period_bytes;
  Byte vector[kMaxVectorBytes];
  for (int i = 0; i < kMaxVectorBytes; ++i) {
    const std::int64_t period_in_lane = i % kLaneBytes / period_bytes % periods_per_lane;
    const Byte& byte = vector[i] = period.bytes()[i % kLaneBytes % period_bytes];
    if (byte.source == Byte::kConstant) continue;
    const std::int64_t column = columns.index_of(byte);
    table->indexes[i] = (column * periods_per_lane + period_in_lane) * cell + byte.offset -
                        columns.starts[column].offset;
  }
  table->masks = masks_of(vector);
  fill_last_lane(*table);

  Shuffle zip = {kernels().zip(outline.side, period.finish() != Finish::kNone), table, {}, kZip};
  for (const Byte& start : columns.starts) {
    zip.slots.push_back(period.slot(start.source, start.offset));
  }
  zip.slots.resize(outline.side, zip.slots[0]);
  return zip;
}

}  // namespace restride::cpu

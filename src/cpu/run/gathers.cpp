#include "cpu/run/gathers.h"

#include <algorithm>

#include "core/fail.h"
#include "cpu/run/indices.h"
#include "cpu/tuning.h"

namespace restride::cpu {
namespace {

/// For an axis of several loops: turns indices into the distances of their slices from the lowest
/// one, which the kernel then takes for indices of a table with a stride of 1.
void to_distances(const plan::Gather& gather, std::int64_t lowest,
                  std::span<std::int64_t> indices) {
  for (std::int64_t& entry : indices) {
    std::int64_t index = entry < 0 ? entry + gather.extent : entry;
    if (index < 0) index = 0;
    entry = -lowest;
    for (std::size_t i = gather.axis.size(); i-- > 0; index /= gather.axis[i].count) {
      entry += index % gather.axis[i].count * gather.axis[i].src_step;
    }
  }
}

/// For indices that the kernel cannot read where they lie. `readable` is as the kernel takes it.
void run_in_chunks(const GatherMove& move, char* dst, const char* table, const char* indices,
                   std::int64_t readable) {
  const plan::Gather& gather = *move.gather;
  IndexedRows rows = move.rows;
  Interval slices;
  if (gather.axis.size() > 1) {
    slices = map::src_footprint({0, 0, gather.axis}, 1);
    rows.extent = slices.size();
    rows.stride = 1;
  }
  std::int64_t chunk[kIndicesPerChunk + kGatherPrefetchedLines];
  for (std::int64_t done = 0; done < move.count; done += kIndicesPerChunk) {
    const std::int64_t count = std::min(move.count - done, kIndicesPerChunk);
    const std::int64_t widened = std::min(count + rows.prefetched_indices_ahead, readable - done);
    widen_indices(indices + done * move.index_step, gather.indices.dtype, move.index_step, widened,
                  chunk);
    if (!slices.empty()) to_distances(gather, slices.lo, {chunk, chunk + widened});
    move.kernel(dst + done * rows.dst_step, table + slices.lo, reinterpret_cast<const char*>(chunk),
                count, widened, rows);
  }
}

/// How many indices lie in the footprint of all of them, from the one at `offset` on.
std::int64_t readable_indices(const GatherMove& move, std::int64_t offset) {
  if (move.rows.prefetched_indices_ahead == 0) return move.count;
  const std::int64_t last = move.index_footprint.hi - move.gather->indices.dtype.size();
  return ((move.index_step > 0 ? last : move.index_footprint.lo) - offset) / move.index_step + 1;
}

}  // namespace

void check_indices(const plan::Pass& pass, const Addresses& addresses) {
  for (const plan::Gather* gather : pass.checked) {
    const char* indices = addresses.source(gather->indices_buffer) + gather->indices_offset;
    if (const std::optional<std::string> fault =
            find_bad_index(indices, gather->indices, {-gather->extent, gather->extent})) {
      fail(ErrorKind::kIndex, "take", *fault);
    }
  }
}

void run_gather(const Move& move, std::span<const BoxLoop> outer_loops, const Addresses& addresses,
                char* dst, std::int64_t src) {
  if (!outer_loops.empty()) {
    const BoxLoop& loop = outer_loops[0];
    for (std::int64_t i = 0; i < loop.count; ++i) {
      run_gather(move, outer_loops.subspan(1), addresses, dst + i * loop.dst_step,
                 src + i * loop.src_step);
    }
    return;
  }
  const GatherMove& own = *move.gather;
  const plan::Gather& gather = *own.gather;
  const auto [in_indices, in_slice] = gather.parts_of(src);
  const char* table = addresses.source(move.src.base.buffer) +
                      (addresses.shift(move.src.base.shift_list) + gather.table_offset + in_slice);
  const char* indices =
      addresses.source(gather.indices_buffer) + (gather.indices_offset + in_indices);
  const std::int64_t readable = readable_indices(own, in_indices);
  if (gather.axis.size() <= 1 && are_dense_words(gather.indices.dtype, own.index_step)) {
    return own.kernel(dst, table, indices, own.count, readable, own.rows);
  }
  run_in_chunks(own, dst, table, indices, readable);
}

}  // namespace restride::cpu

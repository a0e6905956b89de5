#include "cpu/select/period.h"

#include <algorithm>

namespace restride::cpu {

Period::Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants)
    : first_(parts[0]), depth_(depth), constants_(constants) {
  const Interval period = dense_period(parts, depth);
  if (period.empty() || period.size() > kMaxShuffledPeriodBytes) return;
  size_ = period.size();
  for (const Part& part : parts) {
    const int source = part.is_constant() ? Byte::kConstant : source_of(part);
    if (source == ShuffleTable::kMaxSlots) {
      source_count_ = 0;
      return;
    }
    trace(part, source, depth, part.dst - period.lo, part.src);
  }
}

Shuffle::Slot Period::slot(int source, std::int64_t offset) const {
  const Part& part = *sources_[source].first;
  map::Loops loops(part.loops.begin(), part.loops.begin() + depth_);
  if (depth_ == 1) loops.insert(loops.begin(), {1, 0, 0});
  // The kernel runs one more loop around the periods, which should be the longest.
  std::iter_swap(std::max_element(loops.begin(), loops.end() - 1, is_shorter), loops.end() - 2);
  return {{part.from, offset}, std::move(loops)};
}

/// The index of the source that the part reads, which is added if it is new and there is room.
int Period::source_of(const Part& part) {
  const auto moves_alike = [&](const Source& source) {
    return source.first->from == part.from &&
           std::equal(part.loops.begin(), part.loops.begin() + depth_, source.first->loops.begin());
  };
  Source* const end = sources_ + source_count_;
  Source* const source = std::find_if(sources_, end, moves_alike);
  if (source == end && source_count_ < std::size(sources_)) {
    sources_[source_count_++] = {&part, part.loops[depth_ - 1].src_step, {}};
  }
  return static_cast<int>(source - sources_);
}

/// Records the bytes that the part's loops from `level` on write.
void Period::trace(const Part& part, int source, std::size_t level, std::int64_t dst,
                   std::int64_t src) {
  if (level < part.loops.size()) {
    const map::Loop& loop = part.loops[level];
    for (std::int64_t i = 0; i < loop.count; ++i) {
      trace(part, source, level + 1, dst + i * loop.dst_step, src + i * loop.src_step);
    }
    return;
  }
  const Masks* masks = part.masks();
  if (masks != nullptr || source == Byte::kConstant) finish_ = Finish::kMasks;
  if (part.needs_cell_kernels()) finish_ = Finish::kToFloat;
  for (std::int64_t i = 0; i < part.dst_cell_bytes; ++i) {
    bytes_[dst + i] = source == Byte::kConstant ? Byte{0, source, 0, constants_[src + i]}
                      : masks != nullptr        ? Byte{src + i, source, masks->keep[i % kLaneBytes],
                                                masks->flip[i % kLaneBytes]}
                                                : Byte{src + i, source, 0xff, 0};
  }
  // The upper bytes of a widened cell come from no source, so the lookups make them zero.
  for (std::int64_t i = part.src_cell_bytes; i < part.dst_cell_bytes; ++i) {
    bytes_[dst + i].source = Byte::kConstant;
  }
  if (source != Byte::kConstant) {
    sources_[source].offsets = sources_[source].offsets.hull({src, src + part.src_cell_bytes});
  }
}

}  // namespace restride::cpu

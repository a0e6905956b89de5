#include "cpu/select/period.h"

#include <algorithm>

namespace restride::cpu {

Period::Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants)
    : first_(parts[0]), depth_(depth), constants_(constants) {
  const Interval period = dense_period(parts, depth);
  if (period.empty() || period.size() > kMaxBytes) return;
  size_ = period.size();
  for (const Part& part : parts) {
    const int stream = part.is_constant() ? Byte::kConstant : stream_of(part);
    if (stream == ShuffleTable::kMaxSlots) {
      stream_count_ = 0;
      return;
    }
    trace(part, stream, depth, part.dst - period.lo, part.src);
  }
}

Shuffle::Slot Period::slot(int stream, std::int64_t offset) const {
  const Part& part = *streams_[stream].first;
  map::Loops loops(part.loops.begin(), part.loops.begin() + depth_);
  if (depth_ == 1) loops.insert(loops.begin(), {1, 0, 0});
  // The longest of the other loops is the one that the kernel runs.
  std::iter_swap(std::max_element(loops.begin(), loops.end() - 1, is_shorter), loops.end() - 2);
  return {{part.from, offset}, std::move(loops)};
}

int Period::stream_of(const Part& part) {
  const auto moves_alike = [&](const Stream& stream) {
    return stream.first->from == part.from &&
           std::equal(part.loops.begin(), part.loops.begin() + depth_, stream.first->loops.begin());
  };
  Stream* const end = streams_ + stream_count_;
  Stream* const stream = std::find_if(streams_, end, moves_alike);
  if (stream == end && stream_count_ < std::size(streams_)) {
    streams_[stream_count_++] = {&part, part.loops[depth_ - 1].src_step, {}};
  }
  return static_cast<int>(stream - streams_);
}

void Period::trace(const Part& part, int stream, std::size_t level, std::int64_t dst,
                   std::int64_t src) {
  if (level < part.loops.size()) {
    const map::Loop& loop = part.loops[level];
    for (std::int64_t i = 0; i < loop.count; ++i) {
      trace(part, stream, level + 1, dst + i * loop.dst_step, src + i * loop.src_step);
    }
    return;
  }
  const Masks* masks = part.masks();
  if (masks != nullptr || stream == Byte::kConstant) finish_ = Finish::kMasks;
  if (part.needs_stages()) finish_ = Finish::kToFloat;
  for (std::int64_t i = 0; i < part.dst_cell_bytes; ++i) {
    bytes_[dst + i] = stream == Byte::kConstant ? Byte{0, stream, 0, constants_[src + i]}
                      : masks != nullptr        ? Byte{src + i, stream, masks->keep[i % kLaneBytes],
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

}  // namespace restride::cpu

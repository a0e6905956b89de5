#include "cpu/select/period.h"

#include <algorithm>
#include <bit>

#include "cpu/kernel_set.h"

namespace restride::cpu {

Period::Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants,
               std::int64_t max_bytes)
    : first_(parts[0]), depth_(depth), constants_(constants) {
  const Interval period = dense_period(parts, depth);
  size_ = is_cast() ? period.size() / first_.dst_cell_bytes * first_.src_cell_bytes : period.size();
  if (size_ == 0 || size_ > max_bytes) return;
  bytes_.resize(size_);
  for (const Part& part : parts) {
    const int source = part.is_constant() ? Byte::kConstant : source_of(part);
    if (source == kMaxShuffleSources) {
      sources_.clear();
      return;
    }
    finish_ = std::max(finish_, part.is_constant() ? Finish::kMasks : part.finish());
    may_change_its_source_ |= part.may_change_its_source();
    trace(part, source, depth, part.dst - period.lo, part.src);
  }
}

std::span<const Period::Byte> Period::bytes(std::int64_t periods) const {
  bytes_.reserve(periods * size_);
  for (std::int64_t i = std::ssize(bytes_); i < periods * size_; ++i) {
    Byte byte = bytes_[i - size_];
    if (byte.source != Byte::kConstant) byte.offset += sources_[byte.source].step;
    bytes_.push_back(byte);
  }
  return {bytes_.data(), static_cast<std::size_t>(periods * size_)};
}

std::span<const Period::Byte> Period::vector_of_round(std::int64_t periods,
                                                      std::int64_t vector) const {
  const std::int64_t vector_bytes = kernels().vector_bytes;
  return bytes(periods).subspan(std::min(vector * vector_bytes, periods * size_ - vector_bytes),
                                vector_bytes);
}

Shuffle::Slot Period::slot(int source, std::int64_t offset) const {
  const Part& part = *sources_[source].first;
  map::Loops loops(part.loops.begin(), part.loops.begin() + depth_);
  if (depth_ == 1) loops.insert(loops.begin(), {1, 0, 0});
  // The kernel runs one more loop around the periods, which should be the longest.
  std::iter_swap(std::max_element(loops.begin(), loops.end() - 1, is_shorter), loops.end() - 2);
  return {{part.from, offset}, std::move(loops)};
}

/// The index of the source that the part reads, which is added if it is new.
int Period::source_of(const Part& part) {
  const auto moves_alike = [&](const Source& source) {
    return source.first->from == part.from &&
           std::equal(part.loops.begin(), part.loops.begin() + depth_, source.first->loops.begin());
  };
  const auto index = std::find_if(sources_.begin(), sources_.end(), moves_alike) - sources_.begin();
  if (index == std::ssize(sources_))
    sources_.push_back({&part, part.loops[depth_ - 1].src_step, {}});
  return static_cast<int>(index);
}

/// Records the bytes that the part's loops from `level` on write.
void Period::trace(const Part& part, int source, std::size_t level, std::int64_t dst,
                   std::int64_t src) {
  const Row row = row_of(part);
  if (level < row.outer_loops) {
    const map::Loop& loop = part.loops[level];
    for (std::int64_t i = 0; i < loop.count; ++i) {
      trace(part, source, level + 1, dst + i * loop.dst_step, src + i * loop.src_step);
    }
    return;
  }
  const std::int64_t count = (level < part.loops.size() ? row.cells : 1) * part.src_cell_bytes;
  Byte* const bytes = &bytes_[is_cast() ? dst / part.dst_cell_bytes * part.src_cell_bytes : dst];
  if (source == Byte::kConstant) {
    for (std::int64_t i = 0; i < count; ++i) bytes[i] = {0, source, 0, constants_[src + i], 0, 0};
    return;
  }
  const Masks* masks = part.masks();
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t at = i % kLaneBytes;
    bytes[i] = masks == nullptr ? Byte{src + i, source, 0xff, 0, 0, 0}
                                : Byte{src + i,         source,         masks->keep[at],
                                       masks->flip[at], masks->add[at], masks->top[at]};
  }
  sources_[source].offsets = sources_[source].offsets.hull({src, src + count});
}

detail::SmallVector<WindowCover, 32> cover(std::span<const Period::Byte> bytes, int window_bytes) {
  // Most lanes take a single window, which one look at their bytes tells.
  std::uint32_t left = 0;
  std::int64_t lowest = bytes[0].offset;
  std::int64_t highest = lowest;
  bool has_one_source = true;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    left |= std::uint32_t{bytes[i].source != Period::Byte::kConstant} << i;
    lowest = std::min(lowest, bytes[i].offset);
    highest = std::max(highest, bytes[i].offset);
    has_one_source &= bytes[i].source == bytes[0].source;
  }
  if (left != 0 && has_one_source && highest - lowest < window_bytes)
    return {{bytes[0].source, lowest, left, window_bytes}};

  detail::SmallVector<WindowCover, 32> windows;
  while (left != 0) {
    const Period::Byte& first = bytes[std::countr_zero(left)];
    WindowCover window = {first.source, first.offset, 0, window_bytes};
    for (std::uint32_t bits = left; bits != 0; bits &= bits - 1) {
      const Period::Byte& byte = bytes[std::countr_zero(bits)];
      if (byte.source == window.source) window.start = std::min(window.start, byte.offset);
    }
    for (std::uint32_t bits = left; bits != 0; bits &= bits - 1) {
      const Period::Byte& byte = bytes[std::countr_zero(bits)];
      if (byte.source == window.source && byte.offset < window.start + window_bytes) {
        window.covered |= bits & -bits;
      }
    }
    windows.push_back(window);
    left &= ~window.covered;
  }
  return windows;
}

void set_indexes(std::span<const Period::Byte> bytes, const WindowCover& window, std::int64_t start,
                 unsigned char* indexes) {
  for (std::uint32_t bits = window.covered; bits != 0; bits &= bits - 1) {
    const int i = std::countr_zero(bits);
    indexes[i] = static_cast<unsigned char>(bytes[i].offset - start);
  }
}

Masks masks_of(std::span<const Period::Byte> bytes) {
  Masks masks = {};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    masks.keep[i] = bytes[i].keep;
    masks.flip[i] = bytes[i].flip;
    masks.add[i] = bytes[i].add;
    masks.top[i] = bytes[i].top;
  }
  return masks;
}

}  // namespace restride::cpu

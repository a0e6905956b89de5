#include "cpu/select/block_builder.h"

#include <algorithm>

namespace restride::cpu {
namespace {

/// An inner loop that is shorter gives its place to the longest.
constexpr std::int64_t kShortLoop = 8;

/// Padding would make many shorter rows much larger.
constexpr std::int64_t kMinPaddedBytes = 8 * kCacheLineBytes;

/// Removes the loop that a kernel should run next, from the inside out.
Stride take_loop(map::Loops& loops) {
  if (loops.empty()) return {1, 0, 0};
  const map::Loop* loop = loops.back().count >= kShortLoop
                              ? &loops.back()
                              : std::max_element(loops.begin(), loops.end(), is_shorter);
  const Stride stride = stride_of(*loop);
  loops.erase(loop);
  return stride;
}

}  // namespace

bool BlockBuilder::streams(const Part& part) const {
  return options_.streams && !options_.is_staged && !part.to.is_scratch &&
         dense_dst_bytes(part) >= kMinStreamedRowBytes;
}

Move& BlockBuilder::add_rows(const Part& part, std::size_t outer_loops, Stride row, Kernel kernel,
                             const void* parameters) {
  Part outer = part;
  outer.loops.resize(outer_loops);
  const Stride rows = take_loop(outer.loops);
  const Stride planes = take_loop(outer.loops);
  return add_box(outer, {planes, rows, row}, kernel, parameters);
}

Move& BlockBuilder::add_box(const Part& part, const Box& box, Kernel kernel,
                            const void* parameters) {
  const Entries outer_loops = {next_index(schedule_.loops), next_index(part.loops)};
  for (const map::Loop& loop : part.loops) schedule_.loops.push_back(stride_of(loop));
  return schedule_.moves.emplace_back(Move{.dst = {part.to, part.dst},
                                           .src = {part.from, part.src},
                                           .kernel = kernel,
                                           .parameters = parameters,
                                           .box = box,
                                           .outer_loops = outer_loops});
}

void BlockBuilder::add_shuffle(const Part& first, Shuffle shuffle) {
  schedule_.moves.push_back(
      {{first.to, first.dst}, &schedule_.shuffles.emplace_front(std::move(shuffle))});
}

std::int64_t BlockBuilder::take_scratch(std::int64_t bytes) {
  const std::int64_t offset = scratch_bytes_;
  // An odd number of lines, so that the rows of a panel fall in different sets of the cache.
  scratch_bytes_ +=
      bytes < kMinPaddedBytes ? bytes : round_up(bytes, kCacheLineBytes) | kCacheLineBytes;
  schedule_.scratch_bytes = std::max(schedule_.scratch_bytes, scratch_bytes_ + kLaneBytes);
  return offset;
}

Part BlockBuilder::detour(Part& part, std::int64_t cell_bytes, Repeats repeats) {
  Part there = part;
  std::int64_t bytes = cell_bytes;
  for (std::size_t i = part.loops.size(); i-- > 0;) {
    if (repeats == Repeats::kKept && is_repeat(part.loops[i])) {
      there.loops[i].count = 1;
    } else {
      there.loops[i].dst_step = part.loops[i].src_step = bytes;
      bytes *= part.loops[i].count;
    }
  }
  there.conversion = nullptr;
  there.to = part.from = kScratch;
  there.dst = part.src = take_scratch(bytes);
  there.dst_cell_bytes = part.src_cell_bytes = cell_bytes;
  map::tidy(there);
  return there;
}

}  // namespace restride::cpu

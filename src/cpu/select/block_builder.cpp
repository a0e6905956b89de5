#include "cpu/select/block_builder.h"

#include <algorithm>

#include "cpu/tuning.h"

namespace restride::cpu {
namespace {

/// Removes and returns the loop that a kernel should run next, from the inside out.
BoxLoop take_loop(map::Loops& loops) {
  if (loops.empty()) return {1, 0, 0};
  const map::Loop* loop = loops.back().count >= kMinKernelLoopCount
                              ? &loops.back()
                              : std::max_element(loops.begin(), loops.end(), is_shorter);
  const BoxLoop taken = box_loop_of(*loop);
  loops.erase(loop);
  return taken;
}

}  // namespace

BlockBuilder::BlockBuilder(Schedule& schedule, const BlockOptions& options)
    : schedule_(schedule), options_(options) {
  if (options.first_free_scratch > 0) use_scratch_up_to(options.first_free_scratch);
}

bool BlockBuilder::streams(const Part& part) const {
  return options_.streams && !options_.is_staged && !part.to.is_scratch &&
         dense_dst_bytes(part) >= kMinStreamedRowBytes;
}

Move& BlockBuilder::add_rows(const Part& part, std::size_t outer_loops, BoxLoop row, Kernel kernel,
                             const void* parameters) {
  Part outer = part;
  outer.loops.resize(outer_loops);
  const BoxLoop rows = take_loop(outer.loops);
  const BoxLoop planes = take_loop(outer.loops);
  Box box = {planes, rows, row};
  const std::int64_t dst_ahead = options_.dst_ahead(part);
  if (dst_ahead != 0 && rows.dst_step > 0 && rows.dst_step <= kMaxPrefetchedRowStepBytes) {
    box.dst_ahead = round_up(dst_ahead, rows.dst_step);
  }
  return add_box(outer, box, kernel, parameters);
}

Move& BlockBuilder::add_box(const Part& part, const Box& box, Kernel kernel,
                            const void* parameters) {
  const Entries outer_loops = {next_index(schedule_.loops), next_index(part.loops)};
  for (const map::Loop& loop : part.loops) schedule_.loops.push_back(box_loop_of(loop));
  return schedule_.moves.emplace_back(Move{.dst = {part.to, part.dst},
                                           .src = {part.from, part.src},
                                           .kernel = kernel,
                                           .parameters = parameters,
                                           .box = box,
                                           .outer_loops = outer_loops});
}

void BlockBuilder::add_shuffle(Parts parts, Shuffle shuffle) {
  for (const Part& part : parts) note(part, shuffle.family);
  schedule_.moves.push_back(
      {{parts[0].to, parts[0].dst}, &schedule_.shuffles.emplace_front(std::move(shuffle))});
}

void BlockBuilder::use_scratch_up_to(std::int64_t offset) {
  scratch_bytes_ = offset;
  // A shuffle's window may start in the last bytes, and read past them.
  schedule_.scratch_bytes = std::max(schedule_.scratch_bytes, offset + kLaneBytes);
}

std::int64_t BlockBuilder::take_scratch(std::int64_t bytes) {
  const std::int64_t offset = scratch_bytes_;
  // An odd number of lines makes equal areas, such as a panel's rows, fall in different cache sets.
  use_scratch_up_to(offset + (bytes < kMinPaddedScratchBytes
                                  ? bytes
                                  : round_up(bytes, kCacheLineBytes) | kCacheLineBytes));
  return offset;
}

Part BlockBuilder::split_at_scratch(Part& part, std::int64_t cell_bytes, Repeats repeats) {
  Part first_half = part;
  std::int64_t bytes = cell_bytes;
  for (std::size_t i = part.loops.size(); i-- > 0;) {
    if (repeats == Repeats::kKept && is_repeat(part.loops[i])) {
      first_half.loops[i].count = 1;
    } else {
      first_half.loops[i].dst_step = part.loops[i].src_step = bytes;
      bytes *= part.loops[i].count;
    }
  }
  first_half.conversion = nullptr;
  first_half.to = part.from = kScratch;
  first_half.dst = part.src = take_scratch(bytes);
  first_half.dst_cell_bytes = part.src_cell_bytes = cell_bytes;
  map::tidy(first_half);
  return first_half;
}

}  // namespace restride::cpu

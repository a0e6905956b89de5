#include "cpu/blocking/group_loops.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace restride::cpu {

std::int64_t even_cut(std::int64_t count, std::int64_t wanted, std::int64_t step) {
  if (count <= wanted + wanted / 4) return count;
  std::int64_t granule = kCacheLineBytes / std::gcd(step, kCacheLineBytes);
  while (granule > wanted / 2 && granule > 1) granule /= 2;
  return round_up(ceil_div(count, ceil_div(count, std::max<std::int64_t>(wanted, 1))), granule);
}

GroupLoops::GroupLoops(Schedule& schedule, const map::Loops& loops, std::size_t depth,
                       std::int64_t per_block)
    : schedule_(schedule),
      depth_(depth),
      per_block_(per_block),
      per_last_block_(per_block),
      counts_{next_index(schedule.numbers), 0} {
  for (std::size_t i = 0; i < depth; ++i) {
    const std::int64_t count = ceil_div(loops[i].count, iterations_per_block(i));
    if (i + 1 == depth) per_last_block_ = loops[i].count - (count - 1) * per_block;
    if (count == 1) continue;
    kept_loops_.push_back(static_cast<std::int64_t>(i));
    schedule.numbers.push_back(count);
    blocks_ *= count;
  }
  counts_.count = next_index(kept_loops_);
}

std::uint32_t GroupLoops::add_steps(const map::Loops& loops, std::int64_t map::Loop::* step) {
  if (kept_loops_.empty()) return 0;
  std::vector<std::int64_t>& numbers = schedule_.numbers;
  const std::uint32_t added = next_index(numbers);
  for (const std::size_t i : kept_loops_)
    numbers.push_back(loops[i].*step * iterations_per_block(i));
  for (std::uint32_t known = counts_.first + counts_.count; known < added; known += counts_.count) {
    if (!std::equal(numbers.begin() + added, numbers.end(), numbers.begin() + known)) continue;
    numbers.resize(added);
    return known;
  }
  return added;
}

void GroupLoops::keep_first_block(Parts parts, std::int64_t iterations) const {
  if (depth_ == 0) return;
  for (Part& part : parts) {
    for (std::size_t i = 0; i < depth_; ++i) part.loops[i].count = i + 1 == depth_ ? iterations : 1;
    map::tidy(part);
  }
}

}  // namespace restride::cpu

#include "cpu/blocking/groups.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/select/moves.h"

namespace restride::cpu {
namespace {

/// A kernel's call costs as much as copying this many bytes.
constexpr std::int64_t kCallCost = 128;
/// From this length, rows are streamed straight from registers: the partial lines at their ends
/// cost less than staging does.
constexpr std::int64_t kMinUnstagedRowBytes = 1 << 10;

/// How far ahead of a staged block its source is fetched.
constexpr std::int64_t kPrefetchBytes = 3 << 10;
constexpr std::int64_t kMaxPrefetchedRanges = 64;

/// The bytes of the cache lines that a walk touches on one side, roughly.
std::int64_t touched_bytes(const Part& part, std::int64_t map::Loop::* step,
                           std::int64_t cell_bytes) {
  std::int64_t bytes = cell_bytes;
  for (std::size_t i = part.loops.size(); i-- > 0;) {
    const map::Loop& loop = part.loops[i];
    bytes += (loop.count - 1) * std::min(std::abs(loop.*step), bytes + kCacheLineBytes);
  }
  return bytes;
}

std::int64_t cost_of(Parts parts) {
  std::int64_t written = 0;
  std::int64_t touched = 0;
  Interval hull;
  std::int64_t read = 0;
  for (const Part& part : parts) {
    written += own_cells(part, 0) * part.dst_cell_bytes;
    touched += touched_bytes(part, &map::Loop::dst_step, part.dst_cell_bytes);
    hull = hull.hull(own_footprint(part, 0));
    read += touched_bytes(part, &map::Loop::src_step, part.src_cell_bytes);
  }
  touched = std::max(written, std::min(touched, hull.size()));
  return (touched + std::max(read, written)) / 2 + kCallCost * std::ssize(parts);
}

class GroupPlanner {
 public:
  GroupPlanner(Schedule& schedule, const plan::Program& program, std::size_t depth,
               std::int64_t per_block)
      : schedule_(schedule),
        program_(program),
        depth_(depth),
        per_block_(per_block),
        first_number_(schedule.numbers.size()) {}

  void add(Parts parts) {
    Group group = {.counts = {next_index(schedule_.numbers), 0}, .first_cost = schedule_.cost()};
    std::int64_t last_turns = per_block_;
    for (std::size_t i = 0; i < depth_; ++i) {
      const std::int64_t turns = parts[0].loops[i].count;
      const std::int64_t count = ceil_div(turns, turns_per_step(i));
      if (i + 1 == depth_) last_turns = turns - (count - 1) * per_block_;
      if (count == 1) continue;
      kept_loops_.push_back(static_cast<std::int64_t>(i));
      schedule_.numbers.push_back(count);
      group.blocks *= count;
    }
    group.counts.count = kept_loops_.size();
    for (Part& part : parts) {
      part.to.steps = add_steps(part, &map::Loop::dst_step);
      part.from.steps = add_steps(part, &map::Loop::src_step);
    }
    group.start = {parts[0].to, parts[0].dst};

    if (last_turns < per_block_) {
      std::vector<Part> last(parts.begin(), parts.end());
      keep_one_block(last, last_turns);
      group.last = add_block(last);
    }
    keep_one_block(parts, per_block_);
    group.block_cost = cost_of(parts);
    if (const std::int64_t staged = staged_bytes(parts); staged > 0 && group.blocks > 1) {
      group.prefetches = add_prefetches(parts);
      prefetches_ = group.prefetches.count > 0;
      group.prefetched_blocks_ahead = ceil_div(kPrefetchBytes, staged);
    }
    group.full = add_block(parts);
    if (last_turns == per_block_) group.last = group.full;
    schedule_.groups.push_back(group);
  }

 private:
  std::int64_t turns_per_step(std::size_t loop) const {
    return loop + 1 == depth_ ? per_block_ : 1;
  }

  /// Equal steps get equal indexes, so that comparing two bases tells whether they move together.
  std::uint32_t add_steps(const Part& part, std::int64_t map::Loop::* step) {
    if (kept_loops_.empty()) return 0;
    std::vector<std::int64_t>& numbers = schedule_.numbers;
    const std::size_t count = kept_loops_.size();
    const std::size_t added = numbers.size();
    for (const std::size_t i : kept_loops_) {
      numbers.push_back(part.loops[i].*step * turns_per_step(i));
    }
    for (std::size_t known = first_number_ + count; known < added; known += count) {
      if (!std::equal(numbers.begin() + added, numbers.end(), numbers.begin() + known)) continue;
      numbers.resize(added);
      return known;
    }
    return added;
  }

  /// How far a base moves from one block to the next.
  std::int64_t block_step(const Base& base) const {
    return schedule_.numbers[base.steps + kept_loops_.size() - 1];
  }

  void keep_one_block(Parts parts, std::int64_t turns) const {
    if (depth_ == 0) return;
    for (Part& part : parts) {
      for (std::size_t i = 0; i < depth_; ++i) part.loops[i].count = i + 1 == depth_ ? turns : 1;
      map::tidy(part);
    }
  }

  std::int64_t staged_bytes(Parts block) const {
    if (!schedule_.streams) return 0;
    const std::int64_t bytes = dense_period(block, 0).size();
    return bytes > 2 * kBlockBytes || are_long_rows(block) ? 0 : bytes;
  }

  Block add_block(Parts block) {
    const std::int64_t staged = staged_bytes(block);
    schedule_.staging_bytes = std::max(schedule_.staging_bytes, staged);
    if (staged > 0) {
      for (const Part& part : block) schedule_.families[part.piece] |= kStreamed;
    }
    BlockOptions options = {
        .constants = program_.constants, .streams = schedule_.streams, .is_staged = staged > 0};
    if (schedule_.streams && !prefetches_ && block.size() == 1 && !kept_loops_.empty()) {
      options.next_src = block_step(block[0].from);
    }
    return {add_moves(schedule_, block, options), staged};
  }

  Entries add_prefetches(Parts block) {
    struct Range {
      Base base;
      Interval offsets;
    };
    std::vector<Range> ranges;
    const auto add_range = [&](const Base& base, Interval offsets) {
      for (Range& known : ranges) {
        if (known.base != base ||
            !known.offsets.meets({offsets.lo - kCacheLineBytes, offsets.hi + kCacheLineBytes})) {
          continue;
        }
        known.offsets = known.offsets.hull(offsets);
        return;
      }
      if (std::ssize(ranges) < kMaxPrefetchedRanges) ranges.push_back({base, offsets});
    };
    for (Part part : block) {
      if (part.is_constant() || block_step(part.from) == 0) continue;
      // The loop with the longest step, if it skips lines, makes one range per turn.
      const auto nearer = [](const map::Loop& a, const map::Loop& b) {
        return std::abs(a.src_step) < std::abs(b.src_step);
      };
      map::Loop far = {1, 0, 0};
      const auto is_compact = [&] {
        return map::src_footprint(part, part.src_cell_bytes).size() <=
               touched_bytes(part, &map::Loop::src_step, part.src_cell_bytes);
      };
      if (!is_compact()) {
        const map::Loop* longest = std::max_element(part.loops.begin(), part.loops.end(), nearer);
        far = *longest;
        part.loops.erase(longest);
      }
      if (!is_compact() || far.count > kMaxPrefetchedRanges) continue;
      for (std::int64_t i = 0; i < far.count; ++i) {
        add_range(part.from,
                  map::src_footprint(part, part.src_cell_bytes).shifted(i * far.src_step));
      }
    }

    const Entries entries = {next_index(schedule_.prefetches), next_index(ranges)};
    for (const auto& [base, offsets] : ranges) {
      schedule_.prefetches.push_back(
          {{base, offsets.lo}, ceil_div(offsets.size(), kCacheLineBytes) + 1});
    }
    return entries;
  }

  Schedule& schedule_;
  const plan::Program& program_;
  std::size_t depth_;
  std::int64_t per_block_;
  std::size_t first_number_;
  /// Those of the shared loops that have more than one step.
  Dims kept_loops_;
  /// Whether the group fetches its sources ahead. If not, a kernel may.
  bool prefetches_ = false;
};

}  // namespace

bool are_long_rows(Parts parts) {
  return std::all_of(parts.begin(), parts.end(), [](const Part& part) {
    return run_of(part).cells * part.dst_cell_bytes >= kMinUnstagedRowBytes && !part.needs_stages();
  });
}

void add_group(Schedule& schedule, const plan::Program& program, Parts parts, std::size_t depth,
               std::int64_t per_block) {
  GroupPlanner(schedule, program, depth, per_block).add(parts);
}

}  // namespace restride::cpu

#include "cpu/select/clusters.h"

#include <algorithm>
#include <utility>

namespace restride::cpu {
namespace {

/// Collects parts, and gives each a loop at `depth` that steps from one period to the next.
class PeriodicParts {
 public:
  PeriodicParts(std::size_t depth, std::int64_t origin, std::int64_t step)
      : depth_(depth), origin_(origin), step_(step) {}

  /// A part that lies in a single period gets a loop of one iteration. One whose loop has a shorter
  /// step is cut into a head, whole periods and a tail. Returns false if that step does not divide
  /// the period's.
  bool add(Part part) {
    if (part.loops.size() > depth_ && part.loops[depth_].dst_step == step_) {
      parts.push_back(std::move(part));
      return true;
    }
    const std::int64_t phase = (part.dst - origin_) % step_;
    if (phase + own_footprint(part, depth_).size() <= step_ || part.loops.size() == depth_) {
      add_once(std::move(part));
      return true;
    }
    const map::Loop loop = part.loops[depth_];
    if (step_ % loop.dst_step != 0) return false;
    const std::int64_t per_period = step_ / loop.dst_step;
    const std::int64_t head =
        std::min(loop.count, (per_period - phase / loop.dst_step) % per_period);
    const std::int64_t tail = loop.count - (loop.count - head) % per_period;
    if (head > 0) add_once(narrowed(part, 0, head));
    if (tail < loop.count) add_once(narrowed(part, tail, loop.count));
    if (head < tail) {
      map::factor(parts.emplace_back(narrowed(part, head, tail)), depth_, per_period);
    }
    return true;
  }

  /// The numbers of the periods in which one of the collected parts writes.
  Interval periods_of(const Part& part) const {
    return Interval{0, part.loops[depth_].count}.shifted((part.dst - origin_) / step_);
  }

  std::vector<Part> parts;

 private:
  Part narrowed(Part part, std::int64_t lo, std::int64_t hi) const {
    map::narrow(part, depth_, lo, hi);
    return part;
  }

  void add_once(Part part) {
    part.loops.insert(part.loops.begin() + depth_, {1, step_, 0});
    parts.push_back(std::move(part));
  }

  std::size_t depth_;
  std::int64_t origin_;
  std::int64_t step_;
};

}  // namespace

Parts take_cluster(Parts& parts, std::size_t depth) {
  std::size_t count = 1;
  std::int64_t end = own_footprint(parts[0], depth).hi;
  for (; count < parts.size() && parts[count].dst < end && parts[count].to == parts[0].to;
       ++count) {
    end = std::max(end, own_footprint(parts[count], depth).hi);
  }
  const Parts cluster = parts.first(count);
  parts = parts.subspan(count);
  return cluster;
}

std::vector<std::vector<Part>> share_next_loop(Parts cluster, std::size_t depth) {
  std::int64_t step = 0;
  for (const Part& part : cluster) {
    if (part.loops.size() > depth) step = std::max(step, part.loops[depth].dst_step);
  }
  std::vector<std::vector<Part>> sets;
  PeriodicParts periods(depth, cluster[0].dst, step);
  periods.parts.reserve(cluster.size());
  for (const Part& part : cluster) {
    if (!periods.add(part)) sets.push_back({part});
  }

  // The periods at which some part begins or ends. Each span between two of them becomes a set.
  std::vector<std::int64_t> bounds;
  bounds.reserve(2 * periods.parts.size());
  for (const Part& part : periods.parts) {
    const Interval own = periods.periods_of(part);
    if (bounds.empty() || own.lo != bounds.end()[-2] || own.hi != bounds.back()) {
      bounds.insert(bounds.end(), {own.lo, own.hi});
    }
  }
  std::sort(bounds.begin(), bounds.end());
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  const auto spans_of = [&](const Part& part) {
    const auto index = [&](std::int64_t bound) {
      return std::lower_bound(bounds.begin(), bounds.end(), bound) - bounds.begin();
    };
    const Interval own = periods.periods_of(part);
    return Interval{index(own.lo), index(own.hi)};
  };

  std::int64_t cuts = 0;
  for (const Part& part : periods.parts) cuts += spans_of(part).size();
  const auto is_cut_too_often = [](const Part& part) {
    return part.siblings > kMaxCutsOverAllLoops;
  };
  const bool cuts_again = cuts > std::ssize(periods.parts) &&
                          std::any_of(cluster.begin(), cluster.end(), is_cut_too_often);
  if (cuts > kMaxCutsPerPart * std::ssize(periods.parts) || cuts_again) {
    for (const Part& part : periods.parts) sets.push_back({part});
    return sets;
  }

  const std::size_t first_set = sets.size();
  sets.resize(first_set + bounds.size() - 1);
  for (const Part& part : periods.parts) {
    const std::int64_t first_period = periods.periods_of(part).lo;
    const Interval spans = spans_of(part);
    for (std::int64_t span = spans.lo; span < spans.hi; ++span) {
      Part& cut = sets[first_set + span].emplace_back(part);
      cut.siblings = static_cast<std::int32_t>(
          std::min(part.siblings * spans.size(), kMaxCutsOverAllLoops + 1));
      cut_loop(cut, depth, Interval{bounds[span], bounds[span + 1]}.shifted(-first_period));
    }
  }
  std::erase_if(sets, [](const std::vector<Part>& set) { return set.empty(); });
  const auto lands_first = [](const Part& a, const Part& b) { return a.dst < b.dst; };
  for (std::vector<Part>& set : sets) {
    if (!std::is_sorted(set.begin(), set.end(), lands_first)) {
      std::sort(set.begin(), set.end(), lands_first);
    }
  }
  return sets;
}

}  // namespace restride::cpu

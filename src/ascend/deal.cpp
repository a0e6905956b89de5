#include "ascend/deal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ascend/tasks.h"

// A part's weight is the bytes that it loads and stores.

namespace restride::ascend {
namespace {

/// How far from its place, as a fraction of a share, a cut may move to fall between whole rows or
/// planes. A share has two cuts, so it is within twice this of the mean.
constexpr double kTolerance = 0.015;

/// A core takes all repeats of the cells that it loads, unless it would load less than this.
constexpr double kMinSourceBytes = 2048;

/// How often the route stores each cell that it loads.
double repeats(const Route& route) {
  double count = 1;
  for (const map::Loop& loop : route.walk.loops) {
    if (loop.src_step == 0) count *= static_cast<double>(loop.count);
  }
  return count;
}

/// The weight of one cell of each route.
class Scale {
 public:
  explicit Scale(const std::vector<Route>& routes) : routes_(routes) {
    cell_weights_.reserve(routes.size());
    for (const Route& route : routes) {
      const double loaded = route.loads() ? route.src_cell_bytes / repeats(route) : 0;
      cell_weights_.push_back(loaded + route.dst_cell_bytes);
    }
  }

  double operator()(const Part& part) const {
    return static_cast<double>(map::cell_count(part.walk)) * cell_weights_[index_of(part)];
  }

  /// Weighs the routes by what they would load if they were cut like this.
  void correct(const Chip& chip, const std::vector<std::vector<Part>>& shares) {
    for (std::size_t i = 0; i < routes_.size(); ++i) cell_weights_[i] = routes_[i].dst_cell_bytes;
    for (const std::vector<Part>& share : shares) {
      for (const Part& part : share) {
        const auto cells = static_cast<double>(map::cell_count(part.route->walk));
        cell_weights_[index_of(part)] += loaded_bytes(chip, part) / cells;
      }
    }
  }

 private:
  std::size_t index_of(const Part& part) const { return part.route - routes_.data(); }

  const std::vector<Route>& routes_;
  std::vector<double> cell_weights_;
};

/// The loop along which the route's copies are likely to make their bursts: the innermost that
/// gives copies of full speed, or else the longest. The row, if that is enough on its own.
std::size_t burst_loop(const Route& route) {
  const map::Loops& loops = route.walk.loops;
  const std::int64_t enough =
      ceil_div(kFullSpeedCopyBytes, loops.back().count * route.dst_cell_bytes);
  std::size_t best = loops.size() - 1;
  std::int64_t bursts = 1;
  for (std::size_t i = best; i-- > 0 && bursts < enough;) {
    if (loops[i].count <= bursts || (route.loads() && loops[i].src_step <= 0)) continue;
    best = i;
    bursts = loops[i].count;
  }
  return best;
}

/// The loop to cut, or null if the part is one cell: the outermost of those whose cut costs least.
map::Loop* loop_to_cut(Part& part, double mean_share) {
  enum Cost { kNothing, kShorterCopies, kShorterBursts, kMoreLoads, kImpossible };
  const bool keeps_repeats =
      part.route->loads() && repeats(*part.route) * kMinSourceBytes <= mean_share;
  const map::Loop* bursts = &part.walk.loops[burst_loop(*part.route)];
  const auto cost = [&](const map::Loop& loop) {
    if (loop.count == 1) return kImpossible;
    if (loop.src_step == 0 && keeps_repeats) return kMoreLoads;
    if (&loop == &part.walk.loops.back()) return kShorterBursts;
    return &loop == bursts ? kShorterCopies : kNothing;
  };
  map::Loop* best =
      std::min_element(part.walk.loops.begin(), part.walk.loops.end(),
                       [&](const map::Loop& a, const map::Loop& b) { return cost(a) < cost(b); });
  return best->count == 1 ? nullptr : best;
}

/// Routes that wait to be dealt, in order.
class Deck {
 public:
  explicit Deck(const Scale& scale) : weight_of_(scale) {}

  void add(const Route& route) {
    parts_.push_back({&route, route.walk});
    weight_ += weight_of_(parts_.back());
  }

  double weight() const { return weight_; }

  /// Gives share i about `quotas[i]`, and the last of them what is left.
  void deal(const std::vector<double>& quotas, double mean_share,
            std::vector<std::vector<Part>>& shares) {
    std::reverse(parts_.begin(), parts_.end());
    const double tolerance = kTolerance * mean_share;
    double due = 0;
    for (std::size_t core = 0; core < quotas.size(); ++core) {
      due = core + 1 < quotas.size() ? due + quotas[core] : INFINITY;
      while (due > tolerance && !parts_.empty()) {
        shares[core].push_back(take(due, mean_share));
        due -= weight_of_(shares[core].back());
      }
    }
  }

 private:
  /// Removes the largest leading part that weighs about `due` or less.
  Part take(double due, double mean_share) {
    const double tolerance = kTolerance * mean_share;
    Part part = std::move(parts_.back());
    parts_.pop_back();
    while (weight_of_(part) > due + tolerance) {
      map::Loop* loop = loop_to_cut(part, mean_share);
      if (loop == nullptr) break;
      const double each = weight_of_(part) / static_cast<double>(loop->count);
      double grain = 1;
      if (loop == &part.walk.loops.back()) {
        const double line = static_cast<double>(kLineBytes) / part.route->dst_cell_bytes;
        grain = std::exp2(std::floor(std::log2(std::max(std::min(tolerance / each, line), 1.0))));
      }
      double count = std::round(due / each / grain) * grain;
      if (count * each > due + tolerance) count -= grain;
      const auto kept = std::clamp<std::int64_t>(std::llround(count), 1, loop->count - 1);
      Part& rest = parts_.emplace_back(part);
      rest.walk.loops[loop - part.walk.loops.begin()].count -= kept;
      rest.walk.src += kept * loop->src_step;
      rest.walk.dst += kept * loop->dst_step;
      loop->count = kept;
    }
    return part;
  }

  const Scale& weight_of_;
  std::vector<Part> parts_;
  double weight_ = 0;
};

std::vector<std::vector<Part>> deal_by(const Scale& weight_of, const Chip& chip,
                                       const std::vector<Route>& routes) {
  // Short rows are dealt apart from long ones, so that no core is left with all the slow bytes.
  Deck short_rows(weight_of);
  Deck long_rows(weight_of);
  for (const Route& route : routes) {
    const std::int64_t row_bytes = route.walk.loops.back().count * route.dst_cell_bytes;
    (row_bytes < kLineBytes ? short_rows : long_rows).add(route);
  }
  const auto cores_for = [&](double weight) {
    return std::clamp<double>(std::floor(weight / chip.min_share_bytes), 1, chip.cores);
  };
  const double total = short_rows.weight() + long_rows.weight();
  const double cores = cores_for(total);
  const double mean_share = total / cores;
  std::vector<std::vector<Part>> shares(static_cast<std::size_t>(cores));

  const double short_cores = std::clamp(std::ceil(short_rows.weight() / mean_share),
                                        cores_for(short_rows.weight()), cores);
  std::vector<double> quotas(static_cast<std::size_t>(short_cores),
                             short_rows.weight() / short_cores);
  short_rows.deal(quotas, mean_share, shares);

  quotas.assign(shares.size(), mean_share);
  for (std::size_t core = 0; core < shares.size(); ++core) {
    for (const Part& part : shares[core]) quotas[core] -= weight_of(part);
  }
  long_rows.deal(quotas, mean_share, shares);
  std::erase_if(shares, [](const std::vector<Part>& share) { return share.empty(); });
  return shares;
}

}  // namespace

std::vector<std::vector<Part>> deal(const Chip& chip, const std::vector<Route>& routes) {
  if (routes.empty()) return {};
  Scale scale(routes);
  // How often a cell that repeats is loaded depends on the cuts, so a first deal must find out.
  const auto reloads = [](const Route& route) { return route.loads() && repeats(route) > 1; };
  if (std::any_of(routes.begin(), routes.end(), reloads)) {
    scale.correct(chip, deal_by(scale, chip, routes));
  }
  return deal_by(scale, chip, routes);
}

}  // namespace restride::ascend

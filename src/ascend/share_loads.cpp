#include "ascend/share_loads.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>

// The largest route of a source is a frame, whose loops give coordinates to its cells. A route that
// is a box in those coordinates is an echo. Cut at every echo's sides, the frame falls into boxes
// that each go to one or more places.

namespace restride::ascend {
namespace {

/// Each new route costs a record in the tiling and shorter copies, so it must save this much.
constexpr std::int64_t kMinSavedBytesPerRoute = 256;

/// Bounds the time to plan. A pad has one frame for its interior and two for the ends of its rows.
constexpr int kMaxFramesPerSource = 8;

/// A mirrored route is an echo only row by row. Past this many, it is loaded again.
constexpr std::size_t kMaxEchoesPerRoute = 32;

struct Echo {
  /// The iterations of each loop of the frame.
  std::vector<Interval> box;
  /// How far from the frame's own destination it stores them.
  std::int64_t distance;
};

std::int64_t source_bytes(const Route& route) {
  return map::cell_count(route.walk) * route.src_cell_bytes;
}

bool same_ops(const VectorProgram& a, const VectorProgram& b) {
  return std::equal(a.ops.begin(), a.ops.end(), b.ops.begin(), b.ops.end(),
                    [](VectorOp x, VectorOp y) { return std::memcmp(&x, &y, sizeof x) == 0; });
}

/// A route that may be idle stays whole, so that the kernel can skip it.
bool may_share(const Route& route) {
  return route.loads() && route.source_slot != kTilingSlot && route.starts.empty() &&
         !route.is_idle_in_place;
}

std::optional<Echo> as_echo(const map::Walk& walk, const map::Walk& frame) {
  const map::Loops& own = walk.loops;
  const map::Loops& loops = frame.loops;
  Echo echo = {{}, walk.dst - frame.dst};
  std::int64_t offset = walk.src - frame.src;
  std::size_t matched = 0;
  for (const map::Loop& loop : loops) {
    if (loop.src_step <= 0 || offset < 0) return std::nullopt;
    const bool matches = matched < own.size() && own[matched].src_step == loop.src_step &&
                         own[matched].dst_step == loop.dst_step;
    const std::int64_t first = offset / loop.src_step;
    echo.box.push_back({first, first + (matches ? own[matched++].count : 1)});
    if (echo.box.back().hi > loop.count) return std::nullopt;
    offset -= first * loop.src_step;
    echo.distance -= first * loop.dst_step;
  }
  if (offset != 0 || matched != own.size()) return std::nullopt;
  return echo;
}

/// Returns whether what it adds to `echoes` is all of `walk`.
bool add_echoes(const map::Walk& walk, const map::Walk& frame, std::vector<Echo>& echoes) {
  const map::Loop* mirrored = std::find_if(walk.loops.begin(), walk.loops.end(),
                                           [](const map::Loop& loop) { return loop.src_step < 0; });
  if (mirrored == walk.loops.end()) {
    std::optional<Echo> echo = as_echo(walk, frame);
    if (echo) echoes.push_back(std::move(*echo));
    return echo && echoes.size() <= kMaxEchoesPerRoute;
  }
  for (std::int64_t i = 0; i < mirrored->count; ++i) {
    map::Walk part = walk;
    map::narrow(part, mirrored - walk.loops.begin(), i, i + 1);
    if (!add_echoes(part, frame, echoes)) return false;
  }
  return true;
}

/// Nothing, unless echoes make up the whole route.
std::vector<Echo> echoes_of(const Route& route, const Route& frame) {
  const map::Loop& row = route.walk.loops.back();
  // A short part of the frame's rows would be the same short load, and one more short store.
  const bool is_wide =
      row == frame.walk.loops.back() || row.count * route.src_cell_bytes >= kLineBytes;
  std::vector<Echo> echoes;
  const bool is_alike = may_share(route) && route.target_slot == frame.target_slot && is_wide &&
                        same_ops(route.program, frame.program);
  if (!is_alike || !add_echoes(route.walk, frame.walk, echoes)) echoes.clear();
  return echoes;
}

/// Replaces a frame and its echoes.
class Splitter {
 public:
  Splitter(const Route& frame, std::vector<Echo> echoes, std::int64_t most_routes)
      : frame_(frame), echoes_(std::move(echoes)), most_routes_(most_routes) {}

  /// Nothing, if that takes too many routes.
  std::vector<Route> split() && {
    std::vector<const Echo*> all;
    all.reserve(echoes_.size());
    for (const Echo& echo : echoes_) all.push_back(&echo);
    split(frame_.walk, frame_.walk.loops.size(), all);
    if (std::ssize(routes_) > most_routes_) routes_.clear();
    return std::move(routes_);
  }

 private:
  /// The first `loops` of `walk` are still whole, and `echoes` cover it on the others.
  void split(const map::Walk& walk, std::size_t loops, const std::vector<const Echo*>& echoes) {
    if (loops == 0) return emit(walk, echoes);
    const std::size_t loop = loops - 1;
    std::vector<std::int64_t> cuts = {0, walk.loops[loop].count};
    for (const Echo* echo : echoes) {
      cuts.insert(cuts.end(), {echo->box[loop].lo, echo->box[loop].hi});
    }
    std::sort(cuts.begin(), cuts.end());
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    for (std::size_t i = 0; i + 1 < cuts.size() && std::ssize(routes_) <= most_routes_; ++i) {
      const Interval range = {cuts[i], cuts[i + 1]};
      std::vector<const Echo*> covering = echoes;
      std::erase_if(covering, [&](const Echo* echo) { return !echo->box[loop].meets(range); });
      map::Walk part = walk;
      map::narrow(part, loop, range.lo, range.hi);
      // A route keeps its row, even of one cell.
      if (loops == frame_.walk.loops.size() && range.size() == 1) {
        part.loops.push_back({1, walk.loops[loop].dst_step, walk.loops[loop].src_step});
      }
      split(part, loop, covering);
    }
  }

  /// One loop of source step 0 reaches any two places, so the places go in pairs.
  void emit(const map::Walk& walk, const std::vector<const Echo*>& echoes) {
    std::vector<std::int64_t> distances = {0};
    for (const Echo* echo : echoes) distances.push_back(echo->distance);
    std::sort(distances.begin(), distances.end());
    for (std::size_t i = 0; i < distances.size(); i += 2) {
      map::Walk& moved = routes_.emplace_back(frame_).walk;
      moved = walk;
      moved.dst += distances[i];
      if (i + 1 == distances.size()) break;
      moved.loops.insert(moved.loops.begin(), {2, distances[i + 1] - distances[i], 0});
    }
  }

  const Route& frame_;
  std::vector<Echo> echoes_;
  std::int64_t most_routes_;
  std::vector<Route> routes_;
};

/// Moves the first of `waiting` to `done`, joined with its echoes among the rest if that pays.
void take_frame(std::vector<Route>& waiting, std::vector<Route>& done) {
  const Route frame = std::move(waiting.front());
  waiting.erase(waiting.begin());
  std::vector<Echo> echoes;
  std::int64_t saved_bytes = 0;
  for (const Route& route : waiting) {
    const std::vector<Echo> own = echoes_of(route, frame);
    echoes.insert(echoes.end(), own.begin(), own.end());
    if (!own.empty()) saved_bytes += source_bytes(route);
  }
  const bool is_frame = may_share(frame) && !echoes.empty();
  const std::int64_t most_routes =
      std::min(saved_bytes / kMinSavedBytesPerRoute, 4 * (std::ssize(echoes) + 1));
  const std::vector<Route> shared =
      is_frame ? Splitter(frame, std::move(echoes), most_routes).split() : std::vector<Route>();
  if (shared.empty()) return done.push_back(frame);
  done.insert(done.end(), shared.begin(), shared.end());
  std::erase_if(waiting, [&](const Route& route) { return !echoes_of(route, frame).empty(); });
}

}  // namespace

void share_loads(std::vector<Route>& routes) {
  std::sort(routes.begin(), routes.end(), [](const Route& a, const Route& b) {
    return std::tuple(a.source_slot, source_bytes(b), a.target_slot, a.walk.dst) <
           std::tuple(b.source_slot, source_bytes(a), b.target_slot, b.walk.dst);
  });
  std::vector<Route> done;
  for (auto first = routes.begin(); first != routes.end();) {
    const auto last = std::find_if(first, routes.end(), [&](const Route& route) {
      return route.source_slot != first->source_slot;
    });
    std::vector<Route> waiting(first, last);
    for (int i = 0; i < kMaxFramesPerSource && !waiting.empty(); ++i) take_frame(waiting, done);
    done.insert(done.end(), waiting.begin(), waiting.end());
    first = last;
  }
  routes = std::move(done);
}

}  // namespace restride::ascend

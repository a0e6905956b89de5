#include "cpu/pass_copies.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/blocking/divide.h"
#include "cpu/run/groups.h"

namespace restride::cpu {

PassCopies::PassCopies(const plan::Program& program, const plan::Pass& pass)
    : program_(program),
      pass_(pass),
      options_(store_options(program, pass)),
      first_(divide(program, pass, options_.ways[0])) {
  trials_ = trials_for(std::ssize(options_.ways), options_.bytes);
  if (trials_ != nullptr) rivals_ = std::make_unique<Deferred[]>(options_.ways.size() - 1);
  if (&pass == &program.passes.back() &&
      (first_.streams() || has_large_piece_that_may_stay(pass))) {
    in_place_ = std::make_unique<Deferred>();
  }
}

void PassCopies::complete() const {
  for (std::size_t way = 0; way < options_.ways.size(); ++way) schedule_of(way);
  schedule_in_place();
}

const Schedule& PassCopies::schedule_of(std::size_t way) const {
  if (way == 0) return first_;
  return rivals_[way - 1].get([&] { return divide(program_, pass_, options_.ways[way]); });
}

const Schedule& PassCopies::schedule_in_place() const {
  if (in_place_ == nullptr) return first_;
  return in_place_->get([&] { return divide_for_runs_in_place(program_, pass_); });
}

/// Streamed squares need outputs that start at cache lines. Other runs take the schedule that
/// streams rows, which is always there beside it.
const Schedule& PassCopies::schedule_for(std::size_t way, const Addresses& addresses) const {
  const auto is_aligned = [&](const plan::Target& target) {
    return reinterpret_cast<std::uintptr_t>(addresses.target(target.buffer)) % kCacheLineBytes == 0;
  };
  const auto& ways = options_.ways;
  if (ways[way] == Stores::kStreamedSquares &&
      !std::all_of(pass_.targets.begin(), pass_.targets.end(), is_aligned)) {
    way = std::find(ways.begin(), ways.end(), Stores::kStreamedRows) - ways.begin();
  }
  return schedule_of(way);
}

void PassCopies::run(const Addresses& addresses, bool in_place) const {
  if (in_place) return run_groups(schedule_in_place(), addresses, true);
  // A rival's first run also makes its schedule, but a trial keeps only its shortest time.
  run_fastest(trials_.get(),
              [&](int way) { run_groups(schedule_for(way, addresses), addresses, false); });
}

std::string PassCopies::kernel_name(std::size_t piece) const {
  constexpr std::pair<KernelFamily, const char*> kNames[] = {
      {kGather, "gather"},   {kTranspose, "transpose"},
      {kUnzip, "unzip"},     {kZip, "zip"},
      {kShuffle, "shuffle"}, {kWeave, "weave"},
      {kRows, "rows"},       {kFill, "fill"},
      {kConvert, "convert"}, {kNibblePairs, "nibble pairs"},
      {kNibbles, "nibbles"}};
  const int families = first_.families[piece];
  std::string names;
  for (const auto& [family, name] : kNames) {
    if ((families & family) != 0) names.append(names.empty() ? "" : " + ").append(name);
  }
  return (families & kStreamed) != 0 ? names + ", streamed" : names;
}

}  // namespace restride::cpu

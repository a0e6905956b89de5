#include "cpu/pass_copies.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/blocking/divide.h"
#include "cpu/run/groups.h"

namespace restride::cpu {

PassCopies::PassCopies(const plan::Program& program, const plan::Pass& pass)
    : PassCopies(program, pass, store_options(program, pass)) {}

PassCopies::PassCopies(const plan::Program& program, const plan::Pass& pass,
                       const StoreOptions& options)
    : pass_(pass), first_(divide(program, pass, options.ways[0])) {
  for (std::size_t i = 1; i < options.ways.size(); ++i) {
    rivals_.push_back(divide(program, pass, options.ways[i]));
  }
  trials_ = trials_for(std::ssize(options.ways), options.bytes);
  if (&pass == &program.passes.back() &&
      (first_.streams() || has_large_piece_that_may_stay(pass))) {
    in_place_ = std::make_unique<Schedule>(divide_for_runs_in_place(program, pass));
  }
}

/// Streamed squares need outputs that start at cache lines. Other runs take the schedule that
/// streams rows, which is always there beside it.
const Schedule& PassCopies::schedule_for(int way, const Addresses& addresses) const {
  const Schedule& wanted = way == 0 ? first_ : rivals_[way - 1];
  const auto is_aligned = [&](const plan::Target& target) {
    return reinterpret_cast<std::uintptr_t>(addresses.target(target.buffer)) % kCacheLineBytes == 0;
  };
  if (wanted.stores != Stores::kStreamedSquares ||
      std::all_of(pass_.targets.begin(), pass_.targets.end(), is_aligned)) {
    return wanted;
  }
  const auto streams_rows = [](const Schedule& other) {
    return other.stores == Stores::kStreamedRows;
  };
  return streams_rows(first_) ? first_
                              : *std::find_if(rivals_.begin(), rivals_.end(), streams_rows);
}

void PassCopies::run(const Addresses& addresses, bool in_place) const {
  if (in_place) return run_groups(in_place_ != nullptr ? *in_place_ : first_, addresses, true);
  run_fastest(trials_.get(), [&](int way) { run_groups(schedule_for(way, addresses), addresses, false); });
}

std::string PassCopies::kernel_name(std::size_t piece) const {
  constexpr std::pair<KernelFamily, const char*> kNames[] = {
      {kTranspose, "transpose"}, {kUnzip, "unzip"},     {kZip, "zip"},
      {kShuffle, "shuffle"},     {kWeave, "weave"},     {kRows, "rows"},
      {kFill, "fill"},           {kConvert, "convert"}, {kNibblePairs, "nibble pairs"},
      {kNibbles, "nibbles"}};
  const int families = first_.families[piece];
  std::string names;
  for (const auto& [family, name] : kNames) {
    if ((families & family) != 0) names.append(names.empty() ? "" : " + ").append(name);
  }
  return (families & kStreamed) != 0 ? names + ", streamed" : names;
}

}  // namespace restride::cpu

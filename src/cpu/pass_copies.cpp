#include "cpu/pass_copies.h"

#include <utility>

#include "cpu/blocking/divide.h"
#include "cpu/run/groups.h"
#include "cpu/run/nibbles.h"

namespace restride::cpu {

PassCopies::PassCopies(const plan::Program& program, const plan::Pass& pass)
    : pass_(pass), schedule_(divide(program, pass)) {
  if (schedule_.streams && &pass == &program.passes.back()) {
    unstreamed_ = std::make_unique<Schedule>(divide(program, pass, Streaming::kNever));
  }
}

void PassCopies::run(const Addresses& addresses, bool in_place) const {
  run_groups(in_place && unstreamed_ ? *unstreamed_ : schedule_, addresses, in_place);
  for (const plan::Target& target : pass_.targets) {
    if (target.dtype == DType::kFloat4Packed) run_nibbles(target, addresses);
  }
}

std::string PassCopies::kernel_name(std::size_t piece) const {
  constexpr std::pair<KernelFamily, const char*> kNames[] = {{kTranspose, "transpose"},
                                                             {kShuffle, "shuffle"},
                                                             {kRows, "rows"},
                                                             {kFill, "fill"},
                                                             {kConvert, "convert"}};
  std::size_t end = 0;
  for (const plan::Target& target : pass_.targets) {
    end += target.pieces.size();
    if (piece >= end) continue;
    if (target.dtype == DType::kFloat4Packed) return "nibbles";
    break;
  }
  const int families = schedule_.families[piece];
  std::string names;
  for (const auto& [family, name] : kNames) {
    if ((families & family) != 0) names.append(names.empty() ? "" : " + ").append(name);
  }
  return (families & kStreamed) != 0 ? names + ", streamed" : names;
}

}  // namespace restride::cpu

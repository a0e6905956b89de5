#include "cpu/backend.h"

#include <functional>

#include "cpu/blocking/divide.h"
#include "cpu/run/addresses.h"
#include "cpu/run/nibbles.h"
#include "cpu/run/task.h"
#include "cpu/sum.h"
#include "runtime/scratch.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

std::string family_names(int families) {
  constexpr std::pair<Family, const char*> kNames[] = {{kTranspose, "transpose"},
                                                       {kShuffle, "shuffle"},
                                                       {kRows, "rows"},
                                                       {kFill, "fill"},
                                                       {kConvert, "convert"}};
  std::string names;
  for (const auto& [family, name] : kNames) {
    if ((families & family) != 0) names.append(names.empty() ? "" : " + ").append(name);
  }
  return (families & kStreamed) != 0 ? names + ", streamed" : names;
}

class CpuExecutable final : public plan::Executable {
 public:
  explicit CpuExecutable(const plan::Program& program) : program_(program) {
    runtime::reserve_scratch();
    passes_.reserve(program.passes.size());
    for (const plan::Pass& pass : program.passes) {
      passes_.push_back({divide(program, pass), {}});
      for (const plan::Target& target : pass.targets) {
        if (target.sums()) passes_.back().sums.emplace_back(target);
      }
    }
    if (passes_.back().schedule.streams) {
      unstreamed_ =
          std::make_unique<Schedule>(divide(program, program.passes.back(), Streaming::kNever));
    }
  }

  void run(const plan::Bindings& bindings) const override {
    const Addresses addresses(program_, bindings);
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      const bool in_place = bindings.in_place && pass + 1 == passes_.size();
      run_schedule(in_place && unstreamed_ ? *unstreamed_ : passes_[pass].schedule, addresses,
                   in_place);
      for (const Sum& sum : passes_[pass].sums) sum.run(addresses);
      for (const plan::Target& target : program_.passes[pass].targets) {
        if (target.dtype == DType::kFloat4Packed) run_nibbles(target, addresses);
      }
    }
  }

  std::string kernel_name(const plan::Piece& piece) const override {
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      std::size_t number = 0;
      for (const plan::Target& target : program_.passes[pass].targets) {
        const plan::Piece* first = target.pieces.data();
        if (std::less_equal()(first, &piece) && std::less()(&piece, first + target.pieces.size())) {
          if (target.dtype == DType::kFloat4Packed) return "nibbles";
          if (!target.sums()) {
            return family_names(passes_[pass].schedule.families[number + (&piece - first)]);
          }
        }
        number += target.pieces.size();
      }
    }
    return "sum";
  }

 private:
  struct Pass {
    Schedule schedule;
    std::vector<Sum> sums;
  };

  static void run_schedule(const Schedule& schedule, const Addresses& addresses, bool in_place) {
    const int threads =
        runtime::threads_for(in_place ? cost_in_place(schedule, addresses) : schedule.cost());
    runtime::share_out(schedule.cost(), threads,
                       [&](Interval costs) { run_task(schedule, addresses, costs, in_place); });
  }

  const plan::Program& program_;
  std::vector<Pass> passes_;
  /// The last pass again, if that streams, for runs in place. Those leave most cells alone or find
  /// them in the cache.
  std::unique_ptr<const Schedule> unstreamed_;
};

}  // namespace

std::unique_ptr<const plan::Executable> prepare(const plan::Program& program) {
  return std::make_unique<CpuExecutable>(program);
}

}  // namespace restride::cpu

#include "cpu/backend.h"

#include <functional>
#include <vector>

#include "cpu/blocking/sums.h"
#include "cpu/formula/run.h"
#include "cpu/pass_copies.h"
#include "cpu/run/addresses.h"
#include "cpu/run/sums.h"
#include "runtime/scratch.h"

namespace restride::cpu {
namespace {

class CpuExecutable final : public plan::Executable {
 public:
  explicit CpuExecutable(const plan::Program& program) : program_(program) {
    runtime::reserve_scratch();
    passes_.reserve(program.passes.size());
    for (const plan::Pass& pass : program.passes) {
      passes_.push_back({PassCopies(program, pass), PassFormulas(program, pass), {}});
      for (const plan::Target& target : pass.targets) {
        if (target.sums()) passes_.back().sums.push_back(schedule_sum(target));
      }
    }
  }

  void run(const plan::Bindings& bindings) const override {
    const Addresses addresses(program_, bindings);
    for (const Pass& pass : passes_) {
      const bool in_place = bindings.in_place && &pass == &passes_.back();
      pass.formulas.run(addresses, in_place, bindings.faults);
      pass.copies.run(addresses, in_place);
      for (const SumSchedule& sum : pass.sums) run_sum(sum, addresses);
    }
  }

  std::string kernel_name(const plan::Piece& piece) const override {
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      std::size_t number = 0;
      for (const plan::Target& target : program_.passes[pass].targets) {
        const plan::Piece* first = target.pieces.data();
        if (!target.sums() && std::less_equal()(first, &piece) &&
            std::less()(&piece, first + target.pieces.size())) {
          return passes_[pass].copies.kernel_name(number + (&piece - first));
        }
        number += target.pieces.size();
      }
    }
    return "sum";
  }

 private:
  struct Pass {
    PassCopies copies;
    PassFormulas formulas;
    std::vector<SumSchedule> sums;
  };

  const plan::Program& program_;
  std::vector<Pass> passes_;
};

}  // namespace

std::unique_ptr<const plan::Executable> prepare(const plan::Program& program) {
  return std::make_unique<CpuExecutable>(program);
}

}  // namespace restride::cpu

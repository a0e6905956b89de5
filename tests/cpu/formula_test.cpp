#include <algorithm>

#include "cpu/formula/schedule.h"
#include "cpu/kernel_set.h"
#include "cpu/schedules.h"
#include "runtime/machine.h"

// The fast paths of formulas. The schedules are made but not run.

namespace restride::test {
namespace {

using cpu::MachineOp;

/// The schedule of a plan's one formula.
struct Scheduled {
  explicit Scheduled(Plan made)
      : plan(std::move(made)),
        pass(program_of(plan).passes.at(0)),
        schedule(program_of(plan), pass.formulas.at(0), cpu::formula_store_options(pass)) {}

  const cpu::FormulaGroup& largest_group() const {
    return *std::max_element(
        schedule.groups.begin(), schedule.groups.end(),
        [](const auto& a, const auto& b) { return a.blocks * a.cells() < b.blocks * b.cells(); });
  }

  Plan plan;
  const plan::Pass& pass;
  cpu::FormulaSchedule schedule;
};

/// How many commands of the first sweep do that to float64.
std::int64_t count_of(const cpu::MachineCode& code, MachineOp op, bool b_is_splat = false) {
  const cpu::MachineCode::Sweep& sweep = code.sweep(0);
  const cpu::MachineKernel wanted =
      sweep.machine->kernel({op, cpu::CellType::kFloat64, false, b_is_splat});
  return std::count_if(sweep.commands.begin(), sweep.commands.end(), [&](const auto& command) {
    return command.kernel.function == wanted.function && command.kernel.member == wanted.member;
  });
}

Scheduled stencil(std::int64_t rows, std::int64_t columns) {
  const Value u(Layout(DType::kFloat64, {rows, columns}));
  return Scheduled(Plan({u}, {roll(u, 1, 0) + roll(u, 1, 1) - u * 4.0}));
}

TEST(FormulaSchedule, TheMiddleOfAStencilIsReadAndWrittenWhereItLies) {
  const Scheduled made = stencil(100, 1000);
  const cpu::FormulaGroup& group = made.largest_group();
  EXPECT_EQ(group.loads.count + group.stores.count, 0U);
  EXPECT_GT(group.cached->sweep(0).strip_cells, 1);
}

TEST(FormulaSchedule, ShortRowsAreJoinedInScratchMemory) {
  const Scheduled made = stencil(1000, 5);
  EXPECT_GT(made.largest_group().loads.count, 0U);
  EXPECT_GT(made.largest_group().row_cells, 100);
}

TEST(FormulaSchedule, AProductAndASumAreOneCommandThatSharesItsKernel) {
  const Scheduled made = stencil(100, 1000);
  const cpu::MachineCode& code = *made.largest_group().cached;
  EXPECT_EQ(count_of(code, MachineOp::kSubtractProduct, true), 1);
  EXPECT_EQ(count_of(code, MachineOp::kStore), 1);
  EXPECT_TRUE(code.sweep(0).has_one_kernel);
}

TEST(FormulaSchedule, OnlyALargePassFetchesAheadAndStreams) {
  const Scheduled small = stencil(10, 1000);
  const Scheduled large = stencil(runtime::last_level_cache_bytes() / 4000, 1000);
  for (const MachineOp op : {MachineOp::kPrefetch, MachineOp::kStream}) {
    EXPECT_EQ(count_of(*small.largest_group().streamed, op), 0);
    EXPECT_GT(count_of(*large.largest_group().streamed, op), 0);
  }
}

TEST(KernelFormula, ARowTakesTheLongestStripsThatItFills) {
  const std::int64_t longest = cpu::machine_for(1 << 20).strip_bytes;
  EXPECT_EQ(longest, runtime::uses_avx512() ? 512 : 8 * cpu::kernels().vector_bytes);
  EXPECT_EQ(cpu::machine_for(longest).strip_bytes, longest);
  EXPECT_EQ(cpu::machine_for(longest - 1).strip_bytes, runtime::uses_avx512() ? 256 : 0);
}

}  // namespace
}  // namespace restride::test

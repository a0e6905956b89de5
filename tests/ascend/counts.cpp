// Runs the workloads on the model of each chip and prints the counts as a Markdown table. It fails
// on a finding, on bits that differ from the CPU's, or on a missed target that has no known cause.
// An argument selects the workloads whose names contain it.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "api/plan_state.h"
#include "ascend/on_model.h"
#include "ascend/workloads.h"
#include "support/random.h"

namespace restride::test {
namespace {

constexpr double kMostTraffic = 1.05;
constexpr double kMostImbalance = 1.05;
constexpr std::int64_t kLeastBalancedBytes = 1 << 20;
constexpr double kLeastCopyBytes = 16 << 10;

/// docs/ascend.md explains each.
const std::map<std::string, std::string> kKnownMisses = {};

using Memory = std::vector<unsigned char>;

/// Sets the bytes that loops `depth` and up of a piece read.
void mark_reads(const plan::Piece& piece, std::size_t depth, unsigned char* first) {
  const std::int64_t cell_bytes = piece.source_dtype.size();
  const map::Loop loop =
      depth < piece.loops.size() ? piece.loops[depth] : map::Loop{1, 0, cell_bytes};
  if (depth + 1 >= piece.loops.size() && loop.src_step == cell_bytes) {
    std::memset(first, 1, loop.count * cell_bytes);
    return;
  }
  for (std::int64_t i = 0; i < loop.count; ++i)
    mark_reads(piece, depth + 1, first + i * loop.src_step);
}

/// The output, plus each byte of the inputs that it depends on, counted once.
std::int64_t own_bytes(const Plan& plan) {
  const plan::Program& program = detail::PlanState::of(plan).program;
  std::vector<Memory> marks;
  marks.reserve(program.inputs.size());
  for (const Layout& layout : program.inputs) marks.emplace_back(extent_of(layout).bytes);
  for (const plan::Piece& piece : program.passes.back().targets[0].pieces) {
    if (piece.source.space != plan::Buffer::kInput) continue;
    mark_reads(piece, 0, &marks[piece.source.index][piece.src]);
  }
  std::int64_t bytes = plan.bytes_written();
  for (const Memory& input : marks) bytes += std::count(input.begin(), input.end(), 1);
  return bytes;
}

/// Aligned as a device's allocator would.
GuardedBuffer aligned_memory(std::int64_t bytes) {
  return GuardedBuffer(round_up(bytes, 8), {.at_end = false});
}

GuardedBuffer random_memory(Random& random, std::int64_t bytes) {
  GuardedBuffer memory = aligned_memory(bytes);
  for (std::int64_t i = 0; i < bytes; i += 8) store_unaligned(memory.data() + i, random.bits());
  return memory;
}

std::string missed_targets(const Plan& plan, const ModelDevice& device, double traffic) {
  const ascend_model::Counts& counts = device.launches.back();
  std::string missed;
  if (device.launches.size() != 1 || plan.workspace_bytes() != 0) missed += " launches";
  if (traffic > kMostTraffic) missed += " traffic";
  if (plan.bytes_written() >= kLeastBalancedBytes && counts.imbalance() > kMostImbalance) {
    missed += " balance";
  }
  if (counts.mean_copy_bytes() < kLeastCopyBytes) missed += " size";
  return missed.empty() ? missed : missed.substr(1);
}

/// Prints one row for each chip, and returns whether all is as it should be.
bool measure(const Workload& workload) {
  Random random(0);
  std::vector<Value> values;
  std::vector<GuardedBuffer> memory;
  std::vector<View> inputs;
  for (const Layout& layout : workload.inputs) {
    values.emplace_back(layout);
    inputs.emplace_back(memory.emplace_back(random_memory(random, extent_of(layout).bytes)).data(),
                        layout);
  }
  const Value result = workload.chain(values);
  const Plan on_cpu(values, {result});
  Memory expected(on_cpu.bytes_written());
  on_cpu.run(inputs, {{expected.data(), on_cpu.output_layout()}});
  const auto own = static_cast<double>(own_bytes(on_cpu));

  bool is_right = true;
  for (const Device chip : kAscendDevices) {
    const Plan plan(values, {result}, {.device = chip});
    const GuardedBuffer actual = aligned_memory(plan.bytes_written());
    ModelDevice device(chip);
    device.run(plan, inputs, {{actual.data(), plan.output_layout()}});
    const bool is_same = std::memcmp(actual.data(), expected.data(), expected.size()) == 0;
    const ascend_model::Counts& counts = device.launches.back();
    const double traffic = static_cast<double>(counts.gm_bytes()) / own;
    const std::string missed = missed_targets(plan, device, traffic);
    const auto known = kKnownMisses.find(workload.name);
    const bool is_excused = missed.empty() || (known != kKnownMisses.end() &&
                                               known->second.find(missed) != missed.npos);
    std::printf("| %s | %s | %d | %.3f | %.2f | %.3f | %lld | %.1f | %.0f | %s%s%s |\n",
                workload.name.c_str(), chip.kind == Device::kAscendA2 ? "A2" : "950",
                ascend::tiling(plan).blocks, traffic,
                static_cast<double>(counts.touched_block_bytes) / own, counts.imbalance(),
                static_cast<long long>(counts.copy_instructions), counts.mean_copy_bytes() / 1024,
                counts.mean_burst_bytes(), missed.c_str(), is_excused ? "" : " (UNEXPECTED)",
                is_same ? "" : " WRONG BITS");
    std::fflush(stdout);
    is_right &= is_excused && is_same;
  }
  return is_right;
}

}  // namespace
}  // namespace restride::test

int main(int argc, char** argv) try {
  std::puts(
      "| Workload | Chip | Cores | Traffic | In blocks | Busiest | Copies | KiB per copy | "
      "Bytes per burst | Missed |\n|---|---|--:|--:|--:|--:|--:|--:|--:|---|");
  bool is_right = true;
  for (const restride::test::Workload& workload : restride::test::model_workloads()) {
    if (argc > 1 && workload.name.find(argv[1]) == std::string::npos) continue;
    is_right &= restride::test::measure(workload);
  }
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

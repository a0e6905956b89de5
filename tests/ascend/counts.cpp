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

constexpr std::int64_t kMostBursts = 4095;

/// The workloads whose traffic is over the target, and what it must not exceed. docs/ascend.md
/// gives the causes.
const std::map<std::string, double> kKnownTraffic = {{"pad_wrap3d_small", 1.06},
                                                     {"pad_reflect_nhwc_u8", 1.08},
                                                     {"tiny_cat", 1.10},
                                                     {"tiny_pad", 1.34},
                                                     {"tiny_slice", 1.08}};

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
  for (std::int64_t i = 0; i < loop.count; ++i) {
    mark_reads(piece, depth + 1, first + i * loop.src_step);
  }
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

/// The mean size of a copy if each piece took the fewest instructions that its rows allow, on one
/// core with endless room: a row is a burst, and a copy takes 4095 that are evenly spaced.
double allowed_copy_bytes(const Plan& plan) {
  std::int64_t bytes = 0;
  std::int64_t copies = 0;
  for (plan::Piece piece : detail::PlanState::of(plan).program.passes.back().targets[0].pieces) {
    const bool loads = piece.source.space != plan::Buffer::kConstants;
    const std::int64_t dst_bytes = plan.output_layout().dtype.size();
    const std::int64_t src_bytes = loads ? piece.source_dtype.size() : 0;
    bytes += map::cell_count(piece) * (dst_bytes + src_bytes);
    const map::Loop row = piece.loops.empty() ? map::Loop{} : piece.loops.back();
    if (row.dst_step == dst_bytes && row.src_step == src_bytes) piece.loops.pop_back();
    for (const auto side : {&map::Loop::dst_step, &map::Loop::src_step}) {
      map::Walk rows;
      for (const map::Loop& loop : piece.loops) {
        if (loop.*side != 0) rows.loops.push_back({loop.count, std::abs(loop.*side), 0});
      }
      map::tidy(rows);
      std::int64_t bursts = 1;
      for (const map::Loop& loop : rows.loops) bursts = std::max(bursts, loop.count);
      if (loads || side == &map::Loop::dst_step) {
        copies += ceil_div(map::cell_count(rows), std::min(bursts, kMostBursts));
      }
    }
  }
  return static_cast<double>(bytes) / static_cast<double>(copies);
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

/// Empty, or what is wrong.
std::string faults_of(const Workload& workload, const Plan& plan, const ModelDevice& device,
                      double traffic) {
  const ascend_model::Counts& counts = device.launches.back();
  const auto known = kKnownTraffic.find(workload.name);
  std::string faults;
  if (device.launches.size() != 1 || plan.workspace_bytes() != 0) faults += " PASSES";
  if (traffic > (known == kKnownTraffic.end() ? kMostTraffic : known->second)) faults += " TRAFFIC";
  if (plan.bytes_written() >= kLeastBalancedBytes && counts.imbalance() > kMostImbalance) {
    faults += " BALANCE";
  }
  if (counts.mean_copy_bytes() < kLeastCopyBytes && allowed_copy_bytes(plan) >= kLeastCopyBytes) {
    faults += " COPY SIZE";
  }
  return faults;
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
    const ascend_model::Counts& counts = device.launches.back();
    const auto share = [&](std::int64_t bytes) { return static_cast<double>(bytes) / own; };
    std::string faults = faults_of(workload, plan, device, share(counts.gm_bytes()));
    if (std::memcmp(actual.data(), expected.data(), expected.size()) != 0) faults += " BITS";
    const double allowed = allowed_copy_bytes(plan);
    std::printf("| %s | %s | %d | %.3f | %.3f | %.2f | %.3f | %lld | %.1f | ",
                workload.name.c_str(), chip_name(chip), ascend::tiling(plan).blocks,
                share(counts.gm_bytes()), share(counts.scalar_gm_bytes),
                share(counts.touched_block_bytes), counts.imbalance(),
                static_cast<long long>(counts.copy_instructions), counts.mean_copy_bytes() / 1024);
    if (allowed < kLeastCopyBytes) std::printf("%.1f ", allowed / 1024);
    std::printf("| %.0f |%s\n", counts.mean_burst_bytes(), faults.c_str());
    std::fflush(stdout);
    is_right &= faults.empty();
  }
  return is_right;
}

}  // namespace
}  // namespace restride::test

int main(int argc, char** argv) try {
  std::puts(
      "| Workload | Chip | Cores | Traffic | Tables | In blocks | Busiest | Copies | KiB per copy "
      "| Rows allow | Burst bytes |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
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

#include "cpu/kernel_set.h"

#include <array>

#include "runtime/machine.h"

namespace restride::cpu {
namespace {

/// From the longest strips to single cells.
std::array<const Machine*, 3> usable_machines() {
#if defined(__x86_64__)
  if (runtime::uses_avx512()) {
    return {&avx512::kStripMachine, &avx2::kStripMachine, &avx2::kCellMachine};
  }
  if (runtime::chosen_isa() == runtime::Isa::kAvx2) {
    return {&avx2::kStripMachine, &avx2::kCellMachine};
  }
#elif defined(__aarch64__)
  if (runtime::chosen_isa() == runtime::Isa::kNeon) {
    return {&neon::kStripMachine, &neon::kCellMachine};
  }
#endif
  return {&portable::kStripMachine, &portable::kCellMachine};
}

}  // namespace

const Machine& machine_for(std::int64_t row_bytes) {
  static const std::array machines = usable_machines();
  const Machine* const* machine = machines.data();
  while ((*machine)->strip_bytes > row_bytes) ++machine;
  return **machine;
}

ShuffleKernel shuffle_kernel_for(int vectors, int slots, Windows windows, Finish finish) {
  if (windows != Windows::kWide) return kernels().shuffle(vectors, slots, windows, finish);
#if defined(__x86_64__)
  if (runtime::uses_vbmi()) return vbmi::wide_shuffle_kernel(vectors, slots, finish);
#endif
  return nullptr;
}

const KernelTable& kernels() {
  static const KernelTable& table = []() -> const KernelTable& {
#if defined(__x86_64__)
    if (runtime::chosen_isa() == runtime::Isa::kAvx2) return avx2::kernel_table();
#elif defined(__aarch64__)
    if (runtime::chosen_isa() == runtime::Isa::kNeon) return neon::kernel_table();
#endif
    return portable::kernel_table();
  }();
  return table;
}

}  // namespace restride::cpu

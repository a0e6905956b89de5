#include "cpu/kernel_set.h"

#include "runtime/machine.h"

namespace restride::cpu {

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

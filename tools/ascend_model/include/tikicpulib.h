#pragma once

// The calls with which the vendor's CPU tests drive a kernel.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <stdexcept>

#include "ascend_model/launch.h"  // IWYU pragma: export
#include "kernel_operator.h"      // IWYU pragma: export

namespace ascend_model {

/// The options of this thread's later ICPU_RUN_KF calls.
inline Options& run_options() {
  thread_local Options options;
  return options;
}

/// The counts of this thread's last ICPU_RUN_KF that had no finding.
inline Counts& last_counts() {
  thread_local Counts counts;
  return counts;
}

template <class Kernel, class... Arguments>
void run_kernel(Chip chip, Site site, Kernel&& kernel, std::int64_t blocks,
                Arguments... arguments) {
  last_counts() =
      ascend_model::launch(chip, blocks, [&] { kernel(arguments...); }, run_options(), site);
}

}  // namespace ascend_model

enum class KernelMode : std::uint8_t { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {

using ::KernelMode;

/// The model has only vector cores.
inline void SetKernelMode(KernelMode /*mode*/) {}

/// Zeroed global memory that starts on a 32-byte boundary and ends after exactly `bytes`.
inline void* GmAlloc(std::size_t bytes) {
  using namespace ascend_model;
  if (bytes > PTRDIFF_MAX / 4) throw std::bad_alloc();
  // Unused space follows, so that a pointer that overshoots does not land in the next allocation.
  const std::size_t unused_bytes = bytes + 4096;
  void* data = ::operator new(bytes + unused_bytes, std::align_val_t{kBlockBytes});
  std::memset(data, 0, bytes + kBlockBytes);
  GlobalMemory::instance().add({address_of(data), static_cast<std::int64_t>(bytes), kBlockBytes});
  return data;
}

inline void GmFree(void* data) {
  using namespace ascend_model;
  if (data == nullptr) return;
  if (!GlobalMemory::instance().remove(address_of(data))) {
    throw std::runtime_error("GmFree: the pointer is not from GmAlloc, or was already freed");
  }
  ::operator delete(data, std::align_val_t{kBlockBytes});
}

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) void(::ascend_model::run_options().tiling_key = (key))

#define ICPU_RUN_KF(...) \
  ::ascend_model::run_kernel(::ascend_model::kTargetChip, ::ascend_model::Site::here(), __VA_ARGS__)

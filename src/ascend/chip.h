#pragma once

#include <cstdint>

namespace restride::ascend {

/// From this size on, by the vendor's advice, a copy instruction reaches full bandwidth.
inline constexpr std::int64_t kFullSpeedCopyBytes = 16 << 10;

/// Global memory is fetched in lines of up to this. A shorter row costs more than its bytes say,
/// and a longer one is best cut at a multiple of it.
inline constexpr std::int64_t kLineBytes = 512;

/// What the host must know of a chip.
struct Chip {
  const char* name;
  int cores;
  /// Of each of the kernel's two buffers: a multiple of 256.
  std::int64_t buffer_bytes;
  /// The most bytes that a copy can skip between two bursts in global memory.
  std::int64_t max_gap_bytes;
  /// Whether the bursts of a load may overlap, or all be the same.
  bool rereads;
  bool has_64_bit_lanes;
  std::int64_t max_bursts = 4095;
  /// No core starts for less traffic: one load and one store at full speed.
  std::int64_t min_share_bytes = 2 * kFullSpeedCopyBytes;
};

/// Its buffers leave free the top 8 KiB of the 192, which the vendor's library may use.
inline constexpr Chip kA2 = {.name = "Ascend A2",
                             .cores = 48,
                             .buffer_bytes = 92 << 10,
                             .max_gap_bytes = (std::int64_t{1} << 32) - 1,
                             .rereads = false,
                             .has_64_bit_lanes = false};

inline constexpr Chip k950 = {.name = "Ascend 950",
                              .cores = 64,
                              .buffer_bytes = 124 << 10,
                              .max_gap_bytes = (std::int64_t{1} << 40) - 1,
                              .rereads = true,
                              .has_64_bit_lanes = true};

}  // namespace restride::ascend

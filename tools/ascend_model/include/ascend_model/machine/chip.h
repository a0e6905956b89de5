#pragma once

#include <cstdint>

namespace ascend_model {

enum class Chip : std::uint8_t { kA2, k950 };

/// The unit of the Unified Buffer's alignment.
inline constexpr std::int64_t kBlockBytes = 32;
/// Event ids of each kind.
inline constexpr int kEventIds = 8;

constexpr const char* name_of(Chip chip) { return chip == Chip::kA2 ? "A2" : "950"; }
constexpr int vector_cores(Chip chip) { return chip == Chip::kA2 ? 48 : 64; }
constexpr std::int64_t ub_capacity(Chip chip) { return (chip == Chip::kA2 ? 192 : 248) << 10; }

constexpr std::int64_t round_up_to_block(std::int64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace ascend_model

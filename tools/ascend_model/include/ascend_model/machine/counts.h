#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ascend_model/machine/finding.h"

namespace ascend_model {

/// What one launch did. These are counts, and say nothing of time.
struct Counts {
  std::int64_t gm_bytes() const { return loaded_bytes + stored_bytes + scalar_gm_bytes; }
  double mean_copy_bytes() const { return copied_bytes_per(copy_instructions); }
  double mean_burst_bytes() const { return copied_bytes_per(bursts); }

  /// The bytes that the busiest core copied, over the mean of all blocks. 1 is even.
  double imbalance() const {
    if (loaded_bytes + stored_bytes == 0) return 1;
    return static_cast<double>(*std::max_element(core_bytes.begin(), core_bytes.end())) /
           copied_bytes_per(static_cast<std::int64_t>(core_bytes.size()));
  }

  std::int64_t loaded_bytes = 0;
  std::int64_t stored_bytes = 0;
  /// The same copies, with each burst widened to the aligned 32-byte blocks that it touches.
  std::int64_t touched_block_bytes = 0;
  /// Tiling data, tensor lists, GetValue and SetValue.
  std::int64_t scalar_gm_bytes = 0;
  /// Copies to or from global memory, and their bursts.
  std::int64_t copy_instructions = 0;
  std::int64_t bursts = 0;
  std::int64_t vector_instructions = 0;
  /// Loaded plus stored, for each block.
  std::vector<std::int64_t> core_bytes;
  /// Each line that waited for a pipe: barriers, WaitFlag, DeQue, and AllocTensor on reuse.
  std::vector<Site> sync_sites;

 private:
  double copied_bytes_per(std::int64_t count) const {
    if (count == 0) return 0;
    return static_cast<double>(loaded_bytes + stored_bytes) / static_cast<double>(count);
  }
};

}  // namespace ascend_model

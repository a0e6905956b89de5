#pragma once

#include <cstdint>
#include <optional>

#include "cuda/box.h"
#include "cuda/job.h"

// Writes each kind of job. All take a fresh writer, and their result is valid as long as that is.

namespace restride::cuda {

/// One DirectJob for pieces whose rows alternate in the output, so that it is written in order.
/// Nothing is written if that would leave many lanes idle.
std::optional<JobView> write_direct(JobWriter& writer, Span<Transfer> pieces, Limits limits);

/// A DirectJob if the panel's sources are equal and need no scratch, and otherwise a BoxJob.
JobView write_panel(JobWriter& writer, const Panel& panel, const Box& box, Limits limits);

/// A RangeJob. The pieces come before the addends, and none reaches past kMaxReachBytes.
JobView write_range(JobWriter& writer, Span<const Transfer*> transfers, Interval range,
                    std::int64_t block_bytes);

}  // namespace restride::cuda

#pragma once

#include <cstdint>

#include "cuda/kernel/box.h"
#include "cuda/kernel/direct.h"
#include "cuda/kernel/range.h"
#include "cuda/kernels.h"

// All that one block does. It compiles for the host too, where tests play the threads one by one.
// So the code reaches its threads only through a `Threads`, which has:
//
//   can(a)          Whether the kernel has that ability. On a GPU the compiler knows the answer,
//                   and leaves out the code behind a no. A `Memory` has it too.
//   each_warp(f)    Calls `f(warp)` for every warp.
//   each_lane(f)    Inside that, calls `f(memory, lane)` for every lane of the warp. Code outside
//                   these calls must give all their threads the same values: the host runs it once.
//   barrier()       Waits for all threads of the block,
//   warp_barrier()  or of the warp.
//   vote(f)         A number with bit i set if `f(i)`, for each lane i.
//   per_lane(f)     Lane i computes `f(i)`. `own(i)` of the result gives that to lane i itself, and
//                   `of(i)` gives it to all lanes.
//   for_lanes(p)    The pointer `p` into the arguments, for reads that differ from lane to lane.

namespace restride::cuda {

/// Finds a block's job, and makes `block` its number among that job's blocks.
template <class Threads>
RESTRIDE_HOST_DEVICE const Job& job_of(Threads& threads, const Header& header,
                                       std::uint32_t& block) {
  if (header.job_count == 1) return *header.at<Job>(sizeof(Header));
  // The lanes count the jobs that begin at this block or before it, 32 at a time.
  const auto* entries = header.at<Entry>(header.entries);
  const auto begun_from = [&](std::uint32_t first) {
    return first + count_bits(threads.vote([&](std::uint32_t lane) {
             return first + lane < header.job_count && entries[first + lane].first_block <= block;
           }));
  };
  std::uint32_t begun = begun_from(0);
  RESTRIDE_NO_UNROLL
  for (std::uint32_t seen = kLanes; begun == seen; seen += kLanes) begun = begun_from(seen);
  const Entry* entry = entries + begun - 1;
  block -= entry->first_block;
  if (entry->ways.value == 1) return *header.at<Job>(entry->job);
  const std::uint32_t way = entry->ways.remainder(block);
  block = entry->ways.quotient(block);
  return *header.at<Job>((entry - way)->job);
}

/// `scratch` is kScratchBytes of shared memory, if the kernel has more than direct jobs.
template <class Threads>
RESTRIDE_HOST_DEVICE void run_block(Threads& threads, const Header& header, std::uint32_t block,
                                    Address scratch) {
  const Job& job = job_of(threads, header, block);
  if (threads.can(kRangeJobs) && job.kind == Job::kRange) {
    run_range(threads, static_cast<const RangeJob&>(job), block, scratch);
  } else if (threads.can(kBoxJobs) && job.kind == Job::kBox) {
    run_box(threads, static_cast<const BoxJob&>(job), block, scratch);
  } else if (threads.can(kDirectJobs)) {
    run_direct(threads, static_cast<const DirectJob&>(job), block);
  }
}

}  // namespace restride::cuda

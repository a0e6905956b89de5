#pragma once

#include <cstdint>

#include "runtime/threads.h"

// What restride asks of an OpenMP runtime that the process has loaded for its own reasons. restride
// links none.

namespace restride::runtime {

/// The most threads that OpenMP would give a parallel region of the calling thread, or what
/// OMP_NUM_THREADS says if there is no runtime. 1 inside a parallel region.
int openmp_thread_limit();

/// How many cores the process may use. Under OMP_PROC_BIND, OpenMP has bound the calling thread to
/// just one of them.
int allowed_cores();

/// Lets the calling thread run on all of those cores.
void undo_openmp_binding();

/// PyTorch's workers spin for milliseconds after each of its operators, so ours would fight them
/// for the cores. This runs the work on PyTorch's workers instead. It returns false, having done
/// nothing, if PyTorch is not loaded, if using its workers could make a forked child hang or end
/// the process, or if they have been kept waiting for a core lately.
bool run_in_pytorchs_team(std::int64_t cost, int threads, Task task);

}  // namespace restride::runtime

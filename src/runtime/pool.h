#pragma once

#include <cstdint>

#include "runtime/threads.h"

// The library's own worker threads. A caller never waits for a worker to arrive: it offers its job
// to the workers, starts on it at once, and then waits only for the tasks that are under way.

namespace restride::runtime {

/// Runs the work on the calling thread and on up to `threads - 1` workers, which it starts if they
/// do not exist yet. Any number of threads may call it at once.
void run_in_pool(std::int64_t cost, int threads, Task task);

/// For a forked child, in which the parent's workers do not exist.
void forget_workers();

}  // namespace restride::runtime

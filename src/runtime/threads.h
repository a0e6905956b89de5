#pragma once

namespace restride::runtime {

inline constexpr int kMaxThreads = 1024;

int thread_limit();
void set_thread_limit(int count);

/// Calls `body(context, index, count)` for each index below some count from 1 to `wanted`, each on
/// its own thread, and returns when all are done. The count is 1 inside another parallel region and
/// in a forked child. `body` must not throw.
void parallel_for(int wanted, void (*body)(const void* context, int index, int count),
                  const void* context);

template <class Body>
void parallel_for(int wanted, const Body& body) {
  const auto call = [](const void* context, int index, int count) {
    (*static_cast<const Body*>(context))(index, count);
  };
  parallel_for(wanted, call, &body);
}

}  // namespace restride::runtime

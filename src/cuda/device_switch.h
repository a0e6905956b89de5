#pragma once

namespace restride::cuda {

/// Calls `work()` with `device` as the thread's current device, and then puts back the context that
/// the thread had. Returns the first status that is not 0.
///
/// It must not go back by setting the old device. A thread that has never used CUDA has no context,
/// yet reports device 0, and setting a device creates a context on it, with all its memory.
///
/// `Cuda` has the few calls of CUDA's that this needs, so that a test can stand in for them.
template <class Cuda, class Work>
auto on_device(Cuda& cuda, int device, Work work) -> decltype(work()) {
  int current = 0;
  if (const auto status = cuda.get_device(&current)) return status;
  if (current == device) return work();

  typename Cuda::Context context = {};
  if (const auto status = cuda.get_context(&context)) return status;
  if (const auto status = cuda.set_device(device)) return status;
  const auto worked = work();
  const auto restored = cuda.set_context(context);
  return worked ? worked : restored;
}

}  // namespace restride::cuda

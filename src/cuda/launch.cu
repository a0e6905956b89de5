#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include "cuda/device_switch.h"
#include "cuda/launch.h"
#include "cuda/phases/block.h"

namespace restride::cuda {
namespace {

/// A launch copies all of its kernel's parameter, so most plans get a kernel with a short one.
constexpr std::size_t kShortArgumentBytes = 4096;

/// Leaves each thread 64 registers.
constexpr int kBlocksPerMultiprocessor = 4;

struct DeviceMemory {
  template <class T>
  __device__ T load(bool active, Address address) const {
    return active ? *pointer_to<const T>(address) : T{};
  }

  template <class T>
  __device__ void store(bool active, Address address, T value) const {
    if (active) *pointer_to<T>(address) = value;
  }
};

struct DeviceThreads {
  template <class Phase>
  __device__ void phase(Phase function) const {
    DeviceMemory memory;
    function(memory, static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <class Predicate>
  __device__ std::uint32_t vote(Predicate predicate) const {
    return __ballot_sync(~0U, predicate(static_cast<int>(threadIdx.x % kLanes)));
  }
};

template <std::size_t kBytes>
struct Arguments {
  alignas(Header) unsigned char bytes[kBytes];
};

template <std::size_t kBytes>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    assemble(const __grid_constant__ Arguments<kBytes> arguments) {
  __shared__ alignas(Shared) unsigned char shared[sizeof(Shared)];
  // The lanes read different pieces, which the constant cache would serve one after another. With
  // its origin hidden, the pointer goes through the L1 cache instead.
  const void* header = arguments.bytes;
  asm("" : "+l"(header));
  DeviceThreads threads;
  run_block(threads, *static_cast<const Header*>(header), blockIdx.x,
            *reinterpret_cast<Shared*>(shared));
}

cudaError_t launch_here(const Launch& launch) {
  const void* kernel = launch.bytes <= kShortArgumentBytes
                           ? reinterpret_cast<const void*>(assemble<kShortArgumentBytes>)
                           : reinterpret_cast<const void*>(assemble<kMaxArgumentBytes>);
  void* parameters[] = {const_cast<Header*>(launch.arguments)};
  return cudaLaunchKernel(kernel, dim3(launch.blocks), dim3(kThreads), parameters, 0,
                          static_cast<cudaStream_t>(launch.stream));
}

/// What on_device() needs of CUDA.
struct Contexts {
  using Context = CUcontext;

  /// Only the driver has calls for contexts. They are looked up by name, since linking them would
  /// keep restride from loading where there is no driver. CUDA's runtime has loaded it by now.
  template <class Argument>
  static cudaError_t call_driver(const char* name, Argument argument) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    void* function = driver == nullptr ? nullptr : dlsym(driver, name);
    if (function == nullptr) return cudaErrorSharedObjectSymbolNotFound;
    // The runtime numbers its errors as the driver does.
    return static_cast<cudaError_t>(reinterpret_cast<CUresult (*)(Argument)>(function)(argument));
  }

  cudaError_t get_device(int* device) const { return cudaGetDevice(device); }
  cudaError_t set_device(int device) const { return cudaSetDevice(device); }
  cudaError_t get_context(Context* context) const {
    return call_driver("cuCtxGetCurrent", context);
  }
  cudaError_t set_context(Context context) const { return call_driver("cuCtxSetCurrent", context); }
};

}  // namespace

const char* launch(const Launch& launch) {
  const Contexts cuda;
  const cudaError_t status = on_device(cuda, launch.device, [&] { return launch_here(launch); });
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace restride::cuda

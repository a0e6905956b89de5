#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <array>
#include <utility>

#include "cuda/device_switch.h"
#include "cuda/kernel/block.h"
#include "cuda/kernels.h"
#include "cuda/launch.h"

namespace restride::cuda {
namespace {

/// Only the kernels that call this have any shared memory.
__device__ char* scratch() {
  __shared__ Vector vectors[kScratchBytes / sizeof(Vector)];
  return reinterpret_cast<char*>(vectors);
}

template <Abilities kAbilities>
struct DeviceMemory {
  __device__ static constexpr bool can(Abilities ability) { return (kAbilities & ability) != 0; }

  template <class T>
  __device__ T load(std::uint32_t bytes, Address address) const {
    return bytes != 0 ? *pointer_to<const T>(address) : T{};
  }

  template <class T>
  __device__ void store(bool active, Address address, T value) const {
    if (active) *pointer_to<T>(address) = value;
  }

  template <class T>
  __device__ void store_in_scratch(bool active, Address address, T value) const {
    const auto offset = static_cast<std::uint32_t>(address - address_of(scratch()));
    if (active) *reinterpret_cast<T*>(scratch() + offset) = value;
  }
};

/// A value for each lane. They wait in shared memory, since the movers need the registers.
template <class T>
class DeviceLanes {
 public:
  __device__ explicit DeviceLanes(T value) { values()[threadIdx.x] = value; }

  __device__ T own(std::uint32_t /*lane*/) const { return values()[threadIdx.x]; }

  __device__ T of(int lane) const {
    return bits_as<T>(__shfl_sync(~0U, bits_as<std::uint64_t>(values()[threadIdx.x]), lane));
  }

 private:
  __device__ static T* values() {
    __shared__ T all[kThreads];
    return all;
  }
};

/// kernel/block.h says what these do.
template <Abilities kAbilities>
struct DeviceThreads {
  __device__ static constexpr bool can(Abilities ability) { return (kAbilities & ability) != 0; }

  /// The shuffle shows the compiler that all lanes have the same warp. What follows from it can
  /// then stay in the warp's uniform registers, without which the threads' own would not suffice.
  template <class Function>
  __device__ void each_warp(Function function) const {
    function(__shfl_sync(~0U, threadIdx.x / kLanes, 0));
  }

  template <class Function>
  __device__ void each_lane(Function function) const {
    DeviceMemory<kAbilities> memory;
    function(memory, threadIdx.x % kLanes);
  }

  __device__ void barrier() const { __syncthreads(); }
  __device__ void warp_barrier() const { __syncwarp(); }

  template <class Predicate>
  __device__ std::uint32_t vote(Predicate predicate) const {
    return __ballot_sync(~0U, predicate(threadIdx.x % kLanes));
  }

  template <class Function>
  __device__ auto per_lane(Function function) const {
    return DeviceLanes(function(threadIdx.x % kLanes));
  }

  /// The constant cache would serve the lanes one after another. With its origin hidden from the
  /// compiler, the pointer goes through the L1 cache instead.
  template <class T>
  __device__ static const T* for_lanes(const T* pointer) {
    asm("" : "+l"(pointer));
    return pointer;
  }
};

template <std::size_t kBytes>
struct Parameter {
  alignas(Header) unsigned char bytes[kBytes];
};

template <Abilities kAbilities, int kResidentBlocks, std::size_t kBytes>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    assemble(const __grid_constant__ Parameter<kBytes> parameter) {
  DeviceThreads<kAbilities> threads;
  run_block(threads, *reinterpret_cast<const Header*>(parameter.bytes), blockIdx.x,
            threads.can(kScratchJobs) ? address_of(scratch()) : 0);
}

constexpr std::size_t kParameters = std::size(kParameterBytes);

/// Entry `kernel * kParameters + parameter` is that kernel with that size of parameter.
template <std::size_t... kIndexes>
std::array<const void*, sizeof...(kIndexes)> entry_points(std::index_sequence<kIndexes...>) {
  return {reinterpret_cast<const void*>(assemble<kKernels[kIndexes / kParameters].abilities,
                                                 kKernels[kIndexes / kParameters].resident_blocks,
                                                 kParameterBytes[kIndexes % kParameters]>)...};
}

cudaError_t launch_here(const Launch& launch) {
  static const auto table =
      entry_points(std::make_index_sequence<std::size(kKernels) * kParameters>());
  void* parameters[] = {const_cast<Header*>(launch.arguments)};
  return cudaLaunchKernel(table[launch.kernel * kParameters + launch.parameter],
                          dim3(launch.blocks), dim3(kThreads), parameters, 0,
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

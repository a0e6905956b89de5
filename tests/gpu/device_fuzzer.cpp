// usage: device_fuzzer cuda|cpu COUNT
//
// Runs random cases on the device, on a stream of its own, against the reference. It reaches what
// PyTorch cannot express, such as negative strides, misaligned cells and packed fp4. Each buffer is
// an allocation that just holds it, so compute-sanitizer sees a stray access. `cpu` is a rehearsal.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <string>

#include "support/random_case.h"

namespace restride::test {
namespace {

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A copy of host memory on the device, as far from a multiple of 64 as the original.
class Mirror {
 public:
  Mirror(Device device, const void* host, Extent extent)
      : on_gpu_(device.kind == Device::kCuda),
        extent_(extent),
        host_(static_cast<char*>(const_cast<void*>(host)) - extent.origin),
        skew_(reinterpret_cast<std::uintptr_t>(host_) % 64) {
    void* block = nullptr;
    const std::size_t bytes = skew_ + extent.bytes + (extent.bytes == 0);
    on_gpu_ ? require(cudaMalloc(&block, bytes)) : void(block = std::malloc(bytes));
    block_ = static_cast<char*>(block);
    copy(block_ + skew_, host_);
  }

  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror() { on_gpu_ ? void(cudaFree(block_)) : std::free(block_); }

  void* data() const { return block_ + skew_ + extent_.origin; }
  void copy_back() const { copy(host_, block_ + skew_); }

 private:
  void copy(void* to, const void* from) const {
    if (extent_.bytes == 0) return;
    on_gpu_ ? require(cudaMemcpy(to, from, extent_.bytes, cudaMemcpyDefault))
            : void(std::memcpy(to, from, extent_.bytes));
  }

  bool on_gpu_;
  Extent extent_;
  char* host_;
  std::size_t skew_;
  char* block_;
};

/// The stream is a blocking one, so the copies before and after a run wait for it.
Runner runner_on(const Plan& plan, Device device, cudaStream_t stream) {
  return [=](Span<View> inputs, Span<MutableView> outputs) {
    std::deque<Mirror> mirrors;
    const auto mirror = [&](const auto& view) {
      mirrors.emplace_back(device, view.data, extent_of(view.layout));
      return MutableView(mirrors.back().data(), view.layout, device);
    };
    std::vector<MutableView> device_outputs;
    for (const MutableView& view : outputs) device_outputs.push_back(mirror(view));
    std::vector<View> device_inputs;
    for (const View& view : inputs) device_inputs.emplace_back(mirror(view));
    const GuardedTensor poison(Layout(DType::kUInt8, {plan.workspace_bytes()}));
    plan.run(device_inputs, device_outputs, {mirror(poison.view).data, plan.workspace_bytes()},
             stream);
    for (std::size_t i = 0; i < outputs.size(); ++i) mirrors[i].copy_back();
  };
}

CaseOptions options_for(std::uint64_t seed) {
  if (seed % 4 == 0) return {.max_operators = 1};
  if (seed % 20 == 1) return {.dtypes = {DType::kFloat4Packed}, .max_operators = 3};
  if (seed % 4 != 3) return {};
  return {
      .dtypes = {DType::kUInt8, DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kInt64},
      .max_operators = 3,
      .empty_axes = false,
      .max_bytes = 512 << 10,
      .large_percent = 50,
      .input_strides = kDense,
      .output_strides = kDense};
}

int fuzz(Device device, std::uint64_t count) {
  cudaStream_t stream = nullptr;
  if (device.kind == Device::kCuda) require(cudaStreamCreate(&stream));
  int done = 0;
  int failures = 0;
  for (const std::uint64_t seed : seeds(count)) {
    const Case test_case = random_case(seed, options_for(seed));
    const Plan plan = make_plan(test_case, device);
    std::string fault;
    try {
      fault = check(test_case, runner_on(plan, device, stream));
    } catch (const std::exception& error) {
      fault = error.what();
    }
    ++done;
    if (fault.empty()) continue;
    std::printf("%s\n%s\n%s\n\n", test_case.description.c_str(), plan.describe().c_str(),
                fault.c_str());
    if (++failures == 5) break;
  }
  std::printf("%d cases, %d failed\n", done, failures);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace restride::test

int main(int count, char** arguments) try {
  using restride::Device;
  if (count != 3) throw std::invalid_argument("usage: device_fuzzer cuda|cpu COUNT");
  const Device device = {std::string(arguments[1]) == "cpu" ? Device::kCpu : Device::kCuda};
  return restride::test::fuzz(device, std::stoull(arguments[2]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

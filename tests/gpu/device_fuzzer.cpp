// usage: device_fuzzer cuda|cpu COUNT
//
// Runs random chains on the device against the reference, and their gradients against the CPU, on a
// stream of its own. It reaches what PyTorch cannot express, such as negative strides, misaligned
// cells and packed fp4. Each buffer is an allocation that just holds it, so compute-sanitizer sees
// a stray access. `cpu` is a rehearsal.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <set>
#include <stdexcept>
#include <string>

#include "cuda/cases.h"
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

/// The cases that earlier processes began. benchmarks/journal.py says what it is for.
class Journal {
 public:
  Journal() {
    const char* name = std::getenv("RESTRIDE_JOURNAL");
    if (name == nullptr) return;
    std::ifstream earlier(name);
    for (std::uint64_t seed = 0; earlier >> seed;) begun_.insert(seed);
    file_.open(name, std::ios::app);
  }

  /// False if the case has been begun before.
  bool begin(std::uint64_t seed) {
    if (begun_.contains(seed)) return false;
    file_ << seed << '\n' << std::flush;
    return true;
  }

 private:
  std::set<std::uint64_t> begun_;
  std::ofstream file_;
};

class Fuzzer {
 public:
  explicit Fuzzer(Device device) : device_(device) {
    if (on_gpu()) require(cudaStreamCreate(&stream_));
  }

  /// Whether all cases pass.
  bool run(std::uint64_t count) {
    Journal journal;
    for (const std::uint64_t seed : seeds(count)) {
      if (!journal.begin(seed)) continue;
      run_case(seed);
      // After a fault in a kernel, every CUDA call of the process fails.
      if (on_gpu() && cudaDeviceSynchronize() != cudaSuccess) {
        std::printf("FAILED: seed %s has left the GPU unusable\n", std::to_string(seed).c_str());
        return false;
      }
    }
    std::printf("%d cases, %d of them gradients that sum; %d failed\n", cases_, sums_, failures_);
    return failures_ == 0;
  }

 private:
  bool on_gpu() const { return device_.kind == Device::kCuda; }

  /// One seed in three is a gradient, so that even a short run under a sanitizer has some.
  void run_case(std::uint64_t seed) {
    std::string description;
    std::string fault;
    const auto run = [&](const Case& test_case, const Plan& plan) {
      description = test_case.description + "\n" + plan.describe();
      fault = check(test_case, runner_on(plan, device_, stream_));
    };
    try {
      if (seed % 3 == 2) {
        const GradientCase gradient =
            random_gradient_case(seed, seed % 9 == 8 ? kOtherFloats : kCommonFloats, device_);
        sums_ += gradient.sums();
        run(gradient.test_case, gradient.plan);
      } else {
        const Case test_case = random_case(seed, options_for(seed));
        run(test_case, make_plan(test_case, device_));
      }
    } catch (const std::exception& error) {
      fault = error.what();
    }
    ++cases_;
    if (fault.empty()) return;
    std::printf("FAILED: seed %s: %s\n", std::to_string(seed).c_str(), fault.c_str());
    if (++failures_ <= kDescribedFailures) std::printf("%s\n\n", description.c_str());
    std::fflush(stdout);
  }

  static constexpr int kDescribedFailures = 5;

  Device device_;
  cudaStream_t stream_ = nullptr;
  int cases_ = 0;
  int sums_ = 0;
  int failures_ = 0;
};

}  // namespace
}  // namespace restride::test

int main(int count, char** arguments) try {
  using restride::Device;
  if (count != 3) throw std::invalid_argument("usage: device_fuzzer cuda|cpu COUNT");
  const Device device = {std::string(arguments[1]) == "cpu" ? Device::kCpu : Device::kCuda};
  return restride::test::Fuzzer(device).run(std::stoull(arguments[2])) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

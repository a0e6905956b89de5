#include "cuda/device_switch.h"

#include <gtest/gtest.h>

#include <optional>
#include <set>

namespace restride::test {
namespace {

/// One thread's view of CUDA 12 and later. A context is named by its device.
struct FakeCuda {
  using Context = std::optional<int>;

  int get_device(int* device) const {
    *device = current.value_or(0);
    return 0;
  }

  int set_device(int device) {
    current = device;
    created.insert(device);
    return 0;
  }

  int get_context(Context* context) const {
    *context = current;
    return 0;
  }

  int set_context(Context context) {
    current = context;
    return 0;
  }

  Context current;
  std::set<int> created;
};

TEST(DeviceSwitch, AFreshThreadMakesNoContextOnDevice0) {
  FakeCuda cuda;
  FakeCuda::Context during;
  const auto work = [&] { return cuda.get_context(&during); };
  EXPECT_EQ(cuda::on_device(cuda, 1, work), 0);
  EXPECT_EQ(during, 1);
  EXPECT_EQ(cuda.current, std::nullopt);
  EXPECT_EQ(cuda.created, std::set{1});
}

TEST(DeviceSwitch, TheContextComesBackAfterAFailure) {
  FakeCuda cuda;
  cuda.set_device(2);
  EXPECT_EQ(cuda::on_device(cuda, 1, [] { return 7; }), 7);
  EXPECT_EQ(cuda.current, 2);
}

}  // namespace
}  // namespace restride::test

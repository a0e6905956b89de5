#pragma once

#include <array>
#include <string>
#include <vector>

#include "ascend_model/machine/counts.h"
#include "ascend_model/machine/options.h"
#include "restride/ascend.h"
#include "support/case.h"

namespace restride::test {

inline constexpr std::array<Device, 2> kAscendDevices = {Device{Device::kAscendA2},
                                                         Device{Device::kAscend950}};

inline const char* chip_name(Device device) {
  return device.kind == Device::kAscendA2 ? "A2" : "950";
}

/// An Ascend device that is the model, with auto-sync off. A finding is thrown.
class ModelDevice {
 public:
  explicit ModelDevice(Device device) : device_(device) {}

  /// Runs the plan on host memory, of which only the views' own extents count as global memory.
  void run(const Plan& plan, Span<View> inputs, Span<MutableView> outputs);

  /// For check(). The result refers to this device.
  Runner runner_of(const Plan& plan);

  /// As run(), but `start` is given the workspace and the launch function, and does the rest.
  using Start = std::function<void(Span<View>, Span<MutableView>, Workspace, ascend::Launcher)>;
  void run(const Start& start, std::int64_t workspace_bytes, Span<View> inputs,
           Span<MutableView> outputs);

  ascend_model::Options options = {.auto_sync = false};
  /// One entry for each launch so far.
  std::vector<ascend_model::Counts> launches;

 private:
  void launch(const ascend::Launch& request);

  Device device_;
};

}  // namespace restride::test

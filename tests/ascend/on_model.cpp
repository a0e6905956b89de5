#include "ascend/on_model.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "ascend_model/launch.h"
#include "core/arithmetic.h"

// src/ascend/kernel.cpp, compiled for each chip under a name of its own.
extern "C" void restride_kernel_2201(std::uint8_t* addresses, std::uint8_t* tiling);
extern "C" void restride_kernel_3510(std::uint8_t* addresses, std::uint8_t* tiling);

namespace restride::test {
namespace {

using ascend_model::GlobalRegion;

template <class SomeView>
Interval bytes_of(const SomeView& view) {
  const Extent extent = extent_of(view.layout);
  return Interval{0, extent.bytes}.shifted(ascend_model::address_of(view.data) - extent.origin);
}

/// One for each view, or for each group of views that overlap.
std::deque<GlobalRegion> regions_of(Span<View> inputs, Span<MutableView> outputs) {
  std::vector<Interval> extents;
  for (const View& view : inputs) extents.push_back(bytes_of(view));
  for (const MutableView& view : outputs) extents.push_back(bytes_of(view));
  std::erase_if(extents, [](Interval extent) { return extent.empty(); });
  std::sort(extents.begin(), extents.end(), [](Interval a, Interval b) { return a.lo < b.lo; });
  std::deque<GlobalRegion> regions;
  for (std::size_t i = 0; i < extents.size();) {
    Interval group = extents[i];
    for (; i < extents.size() && extents[i].meets(group); ++i) group = group.hull(extents[i]);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    regions.emplace_back(reinterpret_cast<const void*>(group.lo), group.size());
  }
  return regions;
}

template <class SomeView>
std::vector<SomeView> on_device(Span<SomeView> views, Device device) {
  std::vector<SomeView> moved(views.begin(), views.end());
  for (SomeView& view : moved) view.device = device;
  return moved;
}

}  // namespace

void ModelDevice::run(const Plan& plan, Span<View> inputs, Span<MutableView> outputs) {
  const auto start = [&](const auto&... arguments) { ascend::run(plan, arguments...); };
  run(start, plan.workspace_bytes(), inputs, outputs);
}

Runner ModelDevice::runner_of(const Plan& plan) {
  return [this, plan](Span<View> inputs, Span<MutableView> outputs) { run(plan, inputs, outputs); };
}

void ModelDevice::run(const Start& start, std::int64_t workspace_bytes, Span<View> inputs,
                      Span<MutableView> outputs) {
  const std::deque<GlobalRegion> regions = regions_of(inputs, outputs);
  std::vector<std::byte> workspace(workspace_bytes, kPoison);
  const GlobalRegion workspace_region(workspace.data(), workspace.size());
  start(on_device(inputs, device_), on_device(outputs, device_),
        {workspace.data(), workspace_bytes},
        [this](const ascend::Launch& request) { launch(request); });
}

void ModelDevice::launch(const ascend::Launch& request) {
  std::vector<std::uint64_t> addresses(request.address_count);
  request.write_addresses(addresses.data());
  std::vector<std::uint8_t> tiling(request.tiling.bytes);
  std::memcpy(tiling.data(), request.tiling.data, tiling.size());
  const GlobalRegion address_region(addresses.data(), 8 * addresses.size());
  const GlobalRegion tiling_region(tiling.data(), tiling.size());

  const bool is_a2 = device_.kind == Device::kAscendA2;
  const auto kernel = [&] {
    (is_a2 ? restride_kernel_2201 : restride_kernel_3510)(
        reinterpret_cast<std::uint8_t*>(addresses.data()), tiling.data());
  };
  launches.push_back(
      ascend_model::launch(is_a2 ? ascend_model::Chip::kA2 : ascend_model::Chip::k950,
                           request.tiling.blocks, kernel, options));
}

}  // namespace restride::test

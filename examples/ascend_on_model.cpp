// Plans rotate_half for an Ascend A2 and runs it on the model of that chip. On a real one, only the
// allocations, the copies and the launch differ.

#include <restride/restride.h>

#include <cstdio>
#include <cstring>
#include <numeric>

#include "tikicpulib.h"

namespace rs = restride;

extern "C" void restride_kernel(GM_ADDR addresses, GM_ADDR tiling);

template <class T>
T* device_alloc(std::size_t count) {
  return static_cast<T*>(AscendC::GmAlloc(count * sizeof(T)));
}

void launch(const rs::ascend::Launch& request) {
  auto* tiling = device_alloc<std::uint8_t>(request.tiling.bytes);
  auto* addresses = device_alloc<std::uint64_t>(request.address_count);
  std::memcpy(tiling, request.tiling.data, request.tiling.bytes);
  request.write_addresses(addresses);
  ICPU_RUN_KF(restride_kernel, request.tiling.blocks, reinterpret_cast<GM_ADDR>(addresses), tiling);
  AscendC::GmFree(addresses);
  AscendC::GmFree(tiling);
}

int main() try {
  const rs::Device npu = {rs::Device::kAscendA2};
  auto* input = device_alloc<float>(8);
  auto* output = device_alloc<float>(8);
  const rs::View input_view = rs::view(input, {2, 4}, npu);

  const rs::Value x(input_view.layout);
  const rs::Value y =
      rs::concat({rs::neg(rs::slice(x, {{2, 4}}, 1)), rs::slice(x, {{0, 2}}, 1)}, 1);
  const rs::Plan plan({x}, {y}, {.device = npu});

  auto* workspace = device_alloc<std::uint8_t>(plan.workspace_bytes());
  std::iota(input, input + 8, 1.0F);
  rs::ascend::run(plan, {input_view}, {rs::view(output, {2, 4}, npu)},
                  {workspace, plan.workspace_bytes()}, launch);

  for (int i = 0; i < 8; ++i) std::printf("%g ", output[i]);
  std::printf("\n");
  AscendC::GmFree(workspace);
  AscendC::GmFree(output);
  AscendC::GmFree(input);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

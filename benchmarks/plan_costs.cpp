// The fixed costs of the C++ API, on a concat of 1 KiB. The benchmark calls these through ctypes.

#include <restride/restride.h>

#include <cstdint>

namespace {

namespace rs = restride;

rs::Plan plan_concat(std::int64_t left, std::int64_t right) {
  const rs::Value a(rs::Layout(rs::DType::kFloat32, {1, left}));
  const rs::Value b(rs::Layout(rs::DType::kFloat32, {1, right}));
  return {{a, b}, {rs::concat({a, b}, 1)}};
}

}  // namespace

extern "C" void run_tiny_plan(std::int64_t repeats) {
  static float a[192], b[64], out[256];
  static const rs::Plan plan = plan_concat(192, 64);
  const rs::View inputs[] = {{a, rs::DType::kFloat32, {1, 192}}, {b, rs::DType::kFloat32, {1, 64}}};
  const rs::MutableView output(out, plan.output_layout());
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) plan.run({inputs, 2}, {&output, 1});
}

extern "C" void plan_new_shapes(std::int64_t count) {
  for (std::int64_t shape = 0; shape < count; ++shape) plan_concat(192 + shape, 64);
}

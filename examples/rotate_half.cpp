// The rotate_half of a rotary embedding: two slices, a neg and a concat, run as one pass.
#include <restride/restride.h>

#include <cstdio>

int main() {
  namespace rs = restride;
  const rs::Layout layout(rs::DType::kFloat32, {2, 4});
  const rs::Value x(layout);
  const auto halves = rs::split(x, 2, -1);
  const rs::Plan plan({x}, {rs::concat({rs::neg(halves[1]), halves[0]}, -1)});

  const float q[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  float y[8];
  plan.run({{q, layout}}, {{y, layout}});
  for (const float cell : y) std::printf("%g ", cell);  // -3 -4 1 2 -7 -8 5 6
  std::printf("\n");
}

// The rotate_half of a rotary embedding: two slices, a neg and a concat, run as one pass.
#include <restride/restride.h>

#include <cstdio>

int main() {
  namespace rs = restride;
  const float q[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  float y[8];
  const rs::View input = rs::view(q);

  const rs::Value x(input.layout);
  const auto halves = rs::split(x, 2, -1);
  const rs::Plan plan({x}, {rs::concat({rs::neg(halves[1]), halves[0]}, -1)});

  plan.run({input}, {rs::view(y, {2, 4})});
  for (const float cell : y) std::printf("%g ", cell);  // -3 -4 1 2 -7 -8 5 6
  std::printf("\n");
}

// Heat spreads on a grid whose borders wrap around. Each step is one pass over memory.
#include <restride/restride.h>

#include <cmath>
#include <cstdio>
#include <numeric>
#include <vector>

namespace rs = restride;

int main() try {
  std::vector<double> now(256 * 256UL);
  std::vector<double> next(now.size());
  now[0] = 1000;

  const rs::Value u(rs::view(now, {256, 256}).layout);
  const rs::Value rate(rs::Layout(rs::DType::kFloat64, rs::Dims()));
  const rs::Value around = roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1);
  const rs::Plan step({u, rate}, {u + rate * (around - 4 * u)});

  for (int i = 1; i <= 100; ++i) {
    const double rate_now = 0.002 * i;  // A new number needs no new plan.
    step.run({rs::view(now, {256, 256}), rs::view(&rate_now, {})}, {rs::view(next, {256, 256})});
    now.swap(next);
  }

  const double total = std::accumulate(now.begin(), now.end(), 0.0);
  std::printf("%s\nThe heat adds up to %.6f.\n", step.describe().c_str(), total);
  return std::abs(total - 1000) < 1e-6 && now.back() > 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

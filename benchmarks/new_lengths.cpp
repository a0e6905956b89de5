// A concat of many inputs whose lengths change on every call. The benchmark calls it through
// ctypes.

#include <restride/restride.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace rs = restride;

namespace {

std::uint64_t next_random(std::uint64_t& state) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 40;
}

}  // namespace

/// Input i starts `2 * mean_cells * i` cells into `source`, and has a random length below that
/// distance. With `repeats` of 0, it makes one call whose lengths are always the same.
extern "C" void concat_new_lengths(const float* source, float* out, std::int64_t inputs,
                                   std::int64_t mean_cells, bool by_restride,
                                   std::int64_t repeats) {
  static std::uint64_t state = 0;
  static std::vector<std::int64_t> lengths;
  static std::vector<rs::View> views;
  if (repeats == 0) state = 0;
  lengths.resize(inputs);
  views.resize(inputs, {source, rs::DType::kFloat32, {0}});

  for (std::int64_t repeat = 0; repeat < std::max<std::int64_t>(repeats, 1); ++repeat) {
    for (std::int64_t& length : lengths) {
      length = static_cast<std::int64_t>(next_random(state) * 2 * mean_cells >> 24);
    }
    std::int64_t total = 0;
    for (std::int64_t i = 0; i < inputs; ++i) {
      const float* input = source + 2 * mean_cells * i;
      if (by_restride) {
        views[i].data = input;
        views[i].layout.shape[0] = lengths[i];
      } else {
        std::copy(input, input + lengths[i], out + total);
      }
      total += lengths[i];
    }
    if (by_restride) rs::concat(views, 0, {out, rs::DType::kFloat32, {total}});
  }
}

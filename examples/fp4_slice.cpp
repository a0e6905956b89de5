// Rounds some weights to fp4, cuts out columns that start in the middle of a byte, and reads them.
#include <restride/restride.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace rs = restride;

int main() try {
  const float weights[2][6] = {{0.1F, 0.6F, 1.2F, 2.5F, 3.4F, 9},
                               {-0.4F, -1.4F, -1.75F, -5, 5.1F, 0}};

  // No C++ type is half a byte, so these views name their dtype. Their shapes count values.
  std::vector<std::uint8_t> bytes(6);
  const rs::MutableView packed(bytes.data(), rs::DType::kFloat4Packed, {2, 6});
  rs::astype(rs::view(weights), packed);

  // Column 1 is the high half of a byte, so each value of the slice moves to the other half.
  std::vector<std::uint8_t> sliced_bytes(4);
  const rs::MutableView sliced(sliced_bytes.data(), rs::DType::kFloat4Packed, {2, 4});
  rs::slice(packed, rs::Range{1, 5}, 1, sliced);

  std::vector<float> values(8);
  rs::astype(sliced, rs::view(values, {2, 4}));

  for (const float value : values) std::printf("%g ", value);
  std::printf("\n");
  const bool is_right = values == std::vector<float>{0.5, 1, 2, 3, -1.5, -2, -4, 6} &&
                        sliced_bytes == std::vector<std::uint8_t>{0x21, 0x54, 0xcb, 0x7e};
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

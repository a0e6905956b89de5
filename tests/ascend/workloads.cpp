#include "ascend/workloads.h"

namespace restride::test {
namespace {

using Values = const std::vector<Value>&;
using Chain = std::function<Value(Values)>;

constexpr DType kU8 = DType::kUInt8, kI8 = DType::kInt8, kF16 = DType::kFloat16;
constexpr DType kBf16 = DType::kBFloat16, kF32 = DType::kFloat32, kF64 = DType::kFloat64;

std::vector<Layout> several(std::size_t count, const Layout& layout) { return {count, layout}; }

Value along(const Value& x, std::int64_t axis, Range range) { return slice(x, {range}, {axis}); }

Chain joined(std::int64_t axis) {
  return [=](Values x) { return concat(x, axis); };
}

Chain sliced(Range range) {
  return [=](Values x) { return along(x[0], -1, range); };
}

Chain padded(PadMode mode, const std::vector<std::int64_t>& widths) {
  std::vector<PadWidth> pairs;
  pairs.reserve(widths.size());
  for (const std::int64_t width : widths) pairs.push_back({width, width});
  return [=](Values x) { return pad(x[0], pairs, mode); };
}

Value planes_to_pixels(Values x) { return stack(x, -1); }
Value negated(Values x) { return neg(x[0]); }

Value rotate_half(Values x) {
  return concat({neg(along(x[0], -1, {64})), along(x[0], -1, {0, 64})}, -1);
}

Value rotate_pairs(Values x) {
  return reshape(stack({neg(along(x[0], -1, {1, {}, 2})), along(x[0], -1, {0, {}, 2})}, -1),
                 x[0].shape());
}

Value shifted_windows(Values x) {
  const Value windows = reshape(roll(x[0], {-3, -3}, {1, 2}), {8, 8, 7, 8, 7, 96});
  return reshape(transpose(windows, {0, 1, 3, 2, 4, 5}), {512, 7, 7, 96});
}

Value over_the_poles(Values x) {
  const Value north = roll(along(x[0], 2, {2, {}, -1}), {180}, {3});
  const Value south = roll(along(x[0], 2, {{}, -4, -1}), {180}, {3});
  return pad(concat({north, x[0], south}, 2), {{}, {}, {}, {3, 3}}, PadMode::kWrap);
}

Value focus(Values x) {
  const auto phase = [&](std::int64_t row, std::int64_t column) {
    return slice(x[0], {{row, {}, 2}, {column, {}, 2}}, {2, 3});
  };
  return concat({phase(0, 0), phase(1, 0), phase(0, 1), phase(1, 1)}, 1);
}

Value augment(Values x) {
  const Value crop = flip(slice(x[0], {{16, 240}, {16, 240}}, {1, 2}), {2});
  return astype(transpose(pad(crop, {{}, {4, 4}, {4, 4}, {}}), {0, 3, 1, 2}), kF32);
}

Value repeat_heads(Values x) { return repeat(x[0], 4, 1); }
Value slide_window(Values x) { return concat({along(x[0], 2, {1}), x[1]}, 2); }

}  // namespace

std::vector<Workload> model_workloads() {
  using enum PadMode;
  return {
      {"cat_grad_bucket", several(2048, {kF32, {1024}}), joined(0)},
      {"cat_kv_append", {{kF16, {1, 8, 4095, 128}}, {kF16, {1, 8, 1, 128}}}, joined(2)},
      {"cat_unet_nchw", several(2, {kF32, {2, 64, 256, 256}}), joined(1)},
      {"cat_densenet_nhwc", {{kF32, {4, 56, 56, 128}}, {kF32, {4, 56, 56, 32}}}, joined(3)},
      {"cat_xyz_rgb", several(2, {kF32, {262144, 3}}), joined(1)},
      {"cat_mla", {{kBf16, {1, 512, 128, 128}}, {kBf16, {1, 512, 128, 64}}}, joined(3)},
      {"cat_dlrm", several(27, {kF32, {2048, 16}}), joined(1)},
      {"stack_planes_u8", several(3, {kU8, {1080, 1920}}), planes_to_pixels},
      {"slice_qkv", {{kF32, {4, 512, 2304}}}, sliced({768, 1536})},
      {"slice_rgba_rgb", {{kU8, {1080, 1920, 4}}}, sliced({0, 3})},
      {"slice_narrow_cols", {{kF32, {4, 25200, 85}}}, sliced({0, 4})},
      {"slice_step2", {{kF32, {1024, 2048}}}, sliced({0, {}, 2})},
      {"pad_wrap3d_small", {{kF64, {32, 32, 32}}}, padded(kWrap, {1})},
      {"pad_wrap3d_mid", {{kF32, {5, 64, 64, 64}}}, padded(kWrap, {0, 2, 2, 2})},
      {"pad_wrap3d_big", {{kF32, {400, 400, 400}}}, padded(kWrap, {3})},
      {"pad_wrap2d_weather", {{kF32, {1, 69, 128, 256}}}, padded(kWrap, {0, 0, 2, 2})},
      {"pad_reflect_stft", {{kF32, {8, 480000}}}, padded(kReflect, {0, 200})},
      {"pad_reflect_nhwc_u8", {{kU8, {16, 224, 224, 3}}}, padded(kReflect, {0, 16, 16, 0})},
      {"pad_const_nchw", {{kF32, {8, 64, 56, 56}}}, padded(kConstant, {0, 0, 1, 1})},
      {"neg_f32", {{kF32, {4096, 4096}}}, negated},
      {"neg_bf16", {{kBf16, {1024, 4096}}}, negated},
      {"neg_f16", {{kF16, {1024, 4096}}}, negated},
      {"neg_i8", {{kI8, {1024, 4096}}}, negated},
      {"tiny_cat", {{kF32, {1, 192}}, {kF32, {1, 64}}}, joined(1)},
      {"tiny_pad", {{kF32, {1, 3, 8, 8}}}, padded(kConstant, {0, 0, 1, 1})},
      {"tiny_slice", {{kF32, {4, 256}}}, sliced({64, 128})},
      {"rope_half_f32", {{kF32, {1, 32, 512, 128}}}, rotate_half},
      {"rope_half_bf16", {{kBf16, {1, 32, 2048, 128}}}, rotate_half},
      {"tiny_rope_decode", {{kF32, {1, 8, 1, 128}}}, rotate_half},
      {"rope_interleaved", {{kF32, {1, 1024, 16, 64}}}, rotate_pairs},
      {"swin_roll_window", {{kF32, {8, 56, 56, 96}}}, shifted_windows},
      {"geocyclic_pad", {{kF32, {1, 64, 180, 360}}}, over_the_poles},
      {"yolo_focus", {{kF32, {1, 3, 640, 640}}}, focus},
      {"augment_u8_to_chw", {{kU8, {16, 256, 256, 3}}}, augment},
      {"repeat_kv", {{kBf16, {1, 8, 4096, 128}}}, repeat_heads},
      {"kv_sliding_window", {{kF16, {1, 8, 4096, 128}}, {kF16, {1, 8, 1, 128}}}, slide_window},
  };
}

}  // namespace restride::test

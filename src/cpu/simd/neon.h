#pragma once

#include <arm_neon.h>

#include <cstdint>

#define RESTRIDE_ISA neon

namespace restride::cpu::neon {

inline constexpr int kVectorBytes = 16;
using Vector = std::uint8_t __attribute__((vector_size(kVectorBytes)));

inline constexpr bool kHasLookup = true;

inline Vector load_broadcast(const void* address) {
  return Vector(vld1q_u8(static_cast<const std::uint8_t*>(address)));
}

inline Vector load_lanes(const void* first, const void* /*second*/) {
  return load_broadcast(first);
}

template <int kLane>
void store_lane(void* address, Vector value) {
  vst1q_u8(static_cast<std::uint8_t*>(address), uint8x16_t(value));
}

inline Vector look_up(Vector table, Vector indexes) {
  return Vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indexes)));
}

/// Arm cores notice runs of whole-line stores, and bypass the caches by themselves.
inline void stream(void* address, Vector value) {
  vst1q_u8(static_cast<std::uint8_t*>(address), uint8x16_t(value));
}

inline void end_streaming() {}

inline void end_vectors() {}

inline Vector widen_floats(const void* src) {
  return Vector(vcvt_f64_f32(float32x2_t(vld1_u8(static_cast<const std::uint8_t*>(src)))));
}

inline bool holds_no_nan(float32x4_t low, float32x4_t high) {
  return vminvq_u32(vandq_u32(vceqq_f32(low, low), vceqq_f32(high, high))) != 0;
}

inline bool widen_halves(void* dst, Vector cells) {
  const auto halves = float16x8_t(cells);
  const float32x4_t low = vcvt_f32_f16(vget_low_f16(halves));
  const float32x4_t high = vcvt_high_f32_f16(halves);
  stream(dst, Vector(low));
  stream(static_cast<char*>(dst) + kVectorBytes, Vector(high));
  return holds_no_nan(low, high);
}

inline bool narrow_to_halves(void* dst, Vector cells) {
  const auto floats = float32x4_t(cells);
  vst1_u8(static_cast<std::uint8_t*>(dst), uint8x8_t(vcvt_f16_f32(floats)));
  return holds_no_nan(floats, floats);
}

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Halves = std::uint16_t __attribute__((vector_size(kVectorBytes / 2)));

template <class Cells>
auto quietly_less(Cells a, Cells b) {
  return a < b;
}

template <class Cells>
auto quietly_less_equal(Cells a, Cells b) {
  return a <= b;
}

inline Floats square_roots(Floats x) { return Floats(vsqrtq_f32(float32x4_t(x))); }
inline Doubles square_roots(Doubles x) { return Doubles(vsqrtq_f64(float64x2_t(x))); }

inline Vector floats_of_halves(Halves halves) { return Vector(vcvt_f32_f16(float16x4_t(halves))); }
inline Halves halves_of_floats(Vector floats) { return Halves(vcvt_f16_f32(float32x4_t(floats))); }

}  // namespace restride::cpu::neon

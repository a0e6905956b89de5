#include "cpu/kernels/bfloat.h"
#include "cpu/kernels/families.h"

// Casts, and the neg and abs that are more than a mask. Each is a function of one cell without
// branches, which the compiler vectorises. All give the bits that core/number.h defines.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

constexpr SmallFloat kHalf = {10, 15, 15, 0x7bff, 0x7c00, 0x7e00, true, true};

/// The mantissa bits that a double has beyond a float's.
constexpr int kExtraBits = 29;

template <class To, class From>
To bits_as(From from) {
  return load<To>(&from);
}

template <class From, class Function>
[[gnu::always_inline]] inline void map_cells(char* dst, const char* src, int64_t count,
                                             Function function) {
  // The two sides are either apart or the very same cells.
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
  for (int64_t i = 0; i < count; ++i) {
    const auto result = function(load<From>(src + i * sizeof(From)));
    store(dst + i * sizeof result, result);
  }
}

template <class From, auto kFunction>
void convert(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  const int64_t count = box.row.count;
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    map_cells<From>(to, from, count, [](From cell) { return kFunction(cell); });
  });
}

template <class From, class To>
To plain_cast(From value) {
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
}

template <class From, class To>
To truth(From value) {
  return value != 0 ? 1 : 0;
}

template <class Float, class Integer>
Integer saturating_cast(Float value) {
  constexpr int kValueBits = 8 * sizeof(Integer) - (Integer(-1) < 0);
  constexpr auto kMax = static_cast<Integer>(~uint64_t{0} >> (64 - kValueBits));
  constexpr auto kMin = static_cast<Integer>(~kMax);
  if constexpr (sizeof(Integer) < 4) {
    // Both limits are floats too, so no mask has to be narrowed along with the cells.
    const Float number = __builtin_isnan(value) ? 0 : value;
    const Float raised = number > kMin ? number : kMin;
    return static_cast<Integer>(static_cast<int32_t>(raised < kMax ? raised : kMax));
  }
  const bool too_large = value >= static_cast<Float>(kMax);
  const Float known = !__builtin_isnan(value) && !too_large ? value : 0;
  const auto result = static_cast<Integer>(known > kMin ? known : static_cast<Float>(kMin));
  return too_large ? kMax : result;
}

uint32_t widen_bfloat(uint16_t code) { return uint32_t{code} << 16; }

uint16_t narrow_to_bfloat(uint32_t bits) { return rounded_to_bfloat<int32_t>(bits); }

[[gnu::always_inline]] inline uint32_t widen(const SmallFloat& format, uint32_t code) {
  const uint32_t sign_bit = 1U << format.sign_shift;
  const uint32_t magnitude = code & (sign_bit - 1);
  const uint32_t shifted = magnitude << (23 - format.mantissa_bits);
  const auto unit = bits_as<float>((128 - format.bias - format.mantissa_bits) << 23);
  const auto subnormal =
      bits_as<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * unit);
  const uint32_t finite = shifted >> 23 == 0 ? subnormal : shifted + ((127 - format.bias) << 23);
  // Only float16 keeps a NaN's payload.
  const uint32_t last_exact =
      format.mantissa_bits == 10 ? sign_bit : format.max_finite + format.has_infinity;
  uint32_t result = magnitude > format.max_finite ? kFloatInfinity | shifted : finite;
  const uint32_t unsigned_nan = format.has_negative_zero ? ~0U : sign_bit;
  const bool is_nan = (magnitude > last_exact) | (code == unsigned_nan);
  result = is_nan ? kFloatInfinity | kFloatQuietBit : result;
  return result | code >> format.sign_shift << 31;
}

[[gnu::always_inline]] inline uint32_t narrow(const SmallFloat& format, uint32_t bits) {
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t shift = 23 - format.mantissa_bits;
  const uint32_t normal = (magnitude - ((127 - format.bias) << 23) + (1U << (shift - 1)) - 1 +
                           (magnitude >> shift & 1)) >>
                          shift;
  // Adding a float whose last place is the subnormals' unit makes the hardware round.
  const uint32_t rounder = (128 - format.bias + shift) << 23;
  const uint32_t subnormal =
      bits_as<uint32_t>(bits_as<float>(magnitude) + bits_as<float>(rounder)) - rounder;
  uint32_t code = magnitude < (128 - format.bias) << 23 ? subnormal : normal;
  code = code > format.overflow ? format.overflow : code;
  const uint32_t payload = magnitude >> shift & 0x3ff;
  const uint32_t nan = format.mantissa_bits == 10 ? 0x7c00 | payload | (payload == 0) : format.nan;
  code = magnitude > kFloatInfinity ? nan : code;
  const uint32_t sign_if_zero = format.has_negative_zero ? ~0U : 0;
  const bool is_zero = (code & ((1U << format.sign_shift) - 1)) == 0;
  // The sign is flipped and not set, since fp4 turns a NaN into the zero of the other sign.
  return code ^ (bits >> 31 << format.sign_shift & (is_zero ? sign_if_zero : ~0U));
}

void widen_float8(char* dst, const char* src, const Box& box, const void* parameters) {
  const SmallFloat format = *static_cast<const SmallFloat*>(parameters);
  const int64_t count = box.row.count;
  for_each_row(dst, src, box, [&](char* to, const char* from) {
    map_cells<uint8_t>(to, from, count, [&](uint8_t code) { return widen(format, code); });
  });
}

void narrow_to_float8(char* dst, const char* src, const Box& box, const void* parameters) {
  const SmallFloat format = *static_cast<const SmallFloat*>(parameters);
  const int64_t count = box.row.count;
  for_each_row(dst, src, box, [&](char* to, const char* from) {
    map_cells<uint32_t>(to, from, count,
                        [&](uint32_t bits) { return static_cast<uint8_t>(narrow(format, bits)); });
  });
}

uint32_t widen_half(uint16_t code) { return widen(kHalf, code); }

uint16_t narrow_to_half(uint32_t bits) { return static_cast<uint16_t>(narrow(kHalf, bits)); }

/// The ISA's own conversion, but for batches with a NaN, which it would make quiet.
template <class From, auto kConvertVector, auto kFunction>
void convert_halves(char* dst, const char* src, const Box& box, const void* /*parameters*/) {
  constexpr int64_t kToBytes = sizeof(kFunction(0));
  const int64_t count = box.row.count;
  constexpr int64_t kPerVector = kVectorBytes / sizeof(From);
  // The portable set has no such conversion, and its loop over cells needs longer batches.
  constexpr int64_t kPerBatch = kHasLookup ? 2 * kPerVector : 64;
  const int64_t batch = least(count, kPerBatch);
  const auto convert_vector = [](char* to, const char* from, int64_t i) {
    return kConvertVector(to + i * kToBytes, load(from + i * sizeof(From)));
  };
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    for (int64_t next = 0; next < count; next += kPerBatch) {
      const int64_t i = least(next, count - batch);
      if (batch == kPerBatch && convert_vector(to, from, i) &&
          convert_vector(to, from, i + kPerVector)) {
        continue;
      }
      map_cells<From>(to + i * kToBytes, from + i * sizeof(From), batch,
                      [](From cell) { return kFunction(cell); });
    }
  });
}

uint64_t widen_in_transit(uint32_t bits) {
  const bool signals = (bits & 0x7fffffff) > kFloatInfinity && (bits & kFloatQuietBit) == 0;
  return bits_as<uint64_t>(static_cast<double>(bits_as<float>(bits))) ^
         (signals ? uint64_t{kFloatQuietBit} << kExtraBits : 0);
}

uint32_t narrow_in_transit(uint64_t bits) {
  constexpr uint64_t kExtra = (uint64_t{1} << kExtraBits) - 1;
  const uint64_t odd = (bits | ((bits & kExtra) + kExtra)) & ~kExtra;
  const auto result = bits_as<uint32_t>(static_cast<float>(bits_as<double>(odd)));
  const uint32_t lost_quiet_bit = ~static_cast<uint32_t>(bits >> kExtraBits) & kFloatQuietBit;
  return (result & 0x7fffffff) > kFloatInfinity ? result ^ lost_quiet_bit : result;
}

using ComplexBits = VectorOf<uint64_t, 16>::Type;

ComplexBits to_complex(uint64_t real) { return ComplexBits{real, 0}; }

uint64_t real_part(ComplexBits number) { return number[0]; }

template <class Unsigned>
Unsigned negated(Unsigned value) {
  return static_cast<Unsigned>(0 - value);
}

template <class Signed, class Unsigned>
Unsigned magnitude_of(Signed value) {
  return value < 0 ? negated(static_cast<Unsigned>(value)) : static_cast<Unsigned>(value);
}

// In the formats without a negative zero, 0x00 and the NaN 0x80 stay as they are. The same rule
// is in core/cell_ops.h, which a kernel may not include.
uint8_t negated_fnuz(uint8_t code) { return (code & 0x7f) == 0 ? code : code ^ 0x80; }
uint8_t magnitude_of_fnuz(uint8_t code) { return (code & 0x7f) == 0 ? code : code & 0x7f; }

/// An integer's bits are the same whether the result is signed or not.
template <class From>
Kernel cast_from_integer(CellType to) {
  switch (to) {
    case CellType::kBool: return convert<From, truth<From, uint8_t>>;
    case CellType::kInt8:
    case CellType::kUInt8: return convert<From, plain_cast<From, uint8_t>>;
    case CellType::kInt16:
    case CellType::kUInt16: return convert<From, plain_cast<From, uint16_t>>;
    case CellType::kInt32:
    case CellType::kUInt32: return convert<From, plain_cast<From, uint32_t>>;
    case CellType::kInt64:
    case CellType::kUInt64: return convert<From, plain_cast<From, uint64_t>>;
    case CellType::kFloat32: return convert<From, plain_cast<From, float>>;
    case CellType::kFloat64: return convert<From, plain_cast<From, double>>;
    default: return nullptr;
  }
}

template <class From>
Kernel cast_from_float(CellType to) {
  switch (to) {
    case CellType::kBool: return convert<From, truth<From, uint8_t>>;
    case CellType::kInt8: return convert<From, saturating_cast<From, int8_t>>;
    case CellType::kInt16: return convert<From, saturating_cast<From, int16_t>>;
    case CellType::kInt32: return convert<From, saturating_cast<From, int32_t>>;
    case CellType::kInt64: return convert<From, saturating_cast<From, int64_t>>;
    case CellType::kUInt8: return convert<From, saturating_cast<From, uint8_t>>;
    case CellType::kUInt16: return convert<From, saturating_cast<From, uint16_t>>;
    case CellType::kUInt32: return convert<From, saturating_cast<From, uint32_t>>;
    case CellType::kUInt64: return convert<From, saturating_cast<From, uint64_t>>;
    default: return nullptr;
  }
}

Kernel cast_from_float32(CellType to) {
  switch (to) {
    case CellType::kFloat8: return narrow_to_float8;
    case CellType::kFloat16: return convert_halves<uint32_t, narrow_to_halves, narrow_to_half>;
    case CellType::kBFloat16: return convert<uint32_t, narrow_to_bfloat>;
    case CellType::kFloat64: return convert<float, plain_cast<float, double>>;
    default: return cast_from_float<float>(to);
  }
}

Kernel cast_from_float64(CellType to) {
  switch (to) {
    case CellType::kFloat32: return convert<double, plain_cast<double, float>>;
    case CellType::kFloat32InTransit: return convert<uint64_t, narrow_in_transit>;
    case CellType::kComplex128: return convert<uint64_t, to_complex>;
    default: return cast_from_float<double>(to);
  }
}

}  // namespace

Kernel cast_kernel(CellType from, CellType to) {
  const auto only = [to](CellType wanted, Kernel kernel) {
    return to == wanted ? kernel : nullptr;
  };
  switch (from) {
    case CellType::kBool:
      return to == CellType::kFloat32
                 ? convert<uint8_t, truth<uint8_t, float>>
                 : only(CellType::kUInt8, cast_from_integer<uint8_t>(CellType::kBool));
    case CellType::kInt8: return cast_from_integer<int8_t>(to);
    case CellType::kInt16: return cast_from_integer<int16_t>(to);
    case CellType::kInt32: return cast_from_integer<int32_t>(to);
    case CellType::kInt64: return cast_from_integer<int64_t>(to);
    case CellType::kUInt8: return cast_from_integer<uint8_t>(to);
    case CellType::kUInt16: return cast_from_integer<uint16_t>(to);
    case CellType::kUInt32: return cast_from_integer<uint32_t>(to);
    case CellType::kUInt64: return cast_from_integer<uint64_t>(to);
    case CellType::kFloat32: return cast_from_float32(to);
    case CellType::kFloat64: return cast_from_float64(to);
    case CellType::kFloat8: return only(CellType::kFloat32, widen_float8);
    case CellType::kFloat16:
      return only(CellType::kFloat32, convert_halves<uint16_t, widen_halves, widen_half>);
    case CellType::kBFloat16: return only(CellType::kFloat32, convert<uint16_t, widen_bfloat>);
    case CellType::kComplex128: return only(CellType::kFloat64, convert<ComplexBits, real_part>);
    case CellType::kFloat32InTransit:
      return only(CellType::kFloat64, convert<uint32_t, widen_in_transit>);
  }
  return nullptr;
}

void join_nibbles(char* dst, const char* src, const Box& box, const void* parameters) {
  const NibblePair pair = *static_cast<const NibblePair*>(parameters);
  const int64_t count = box.row.count;
  // Shifting a whole word is safe, since the mask drops the bits that come from the next byte.
  const auto join = [pair]<class Words>(char* to, const char* from, Words /*type*/) {
    constexpr auto kOnes = static_cast<uint64_t>(~uint64_t{0} / 0xff);
    const auto low = load<Words>(from) >> pair.low_shift & 0x0f * kOnes;
    const auto high = load<Words>(from + pair.high_distance) >> pair.high_shift & 0x0f * kOnes;
    store(to, static_cast<Words>(((low | high << 4) & pair.signs.keep * kOnes) ^
                                 pair.signs.flip * kOnes));
  };
  for_each_row(dst, src, box, [=](char* to, const char* from) {
    int64_t done = 0;
    // The last vector overlaps the one before it.
    for (; count >= kVectorBytes && done < count; done += kVectorBytes) {
      done = least(done, count - kVectorBytes);
      join(to + done, from + done, WordsOf<kVectorBytes>::Type{});
    }
    for (; done + 8 <= count; done += 8) join(to + done, from + done, uint64_t{});
    for (; done < count; ++done) join(to + done, from + done, uint8_t{});
  });
}

Kernel negate_kernel(CellType cell) {
  switch (cell) {
    case CellType::kInt8:
    case CellType::kUInt8: return convert<uint8_t, negated<uint8_t>>;
    case CellType::kInt16:
    case CellType::kUInt16: return convert<uint16_t, negated<uint16_t>>;
    case CellType::kInt32:
    case CellType::kUInt32: return convert<uint32_t, negated<uint32_t>>;
    case CellType::kInt64:
    case CellType::kUInt64: return convert<uint64_t, negated<uint64_t>>;
    case CellType::kFloat8: return convert<uint8_t, negated_fnuz>;
    default: return nullptr;
  }
}

Kernel absolute_kernel(CellType cell) {
  switch (cell) {
    case CellType::kInt8: return convert<int8_t, magnitude_of<int8_t, uint8_t>>;
    case CellType::kInt16: return convert<int16_t, magnitude_of<int16_t, uint16_t>>;
    case CellType::kInt32: return convert<int32_t, magnitude_of<int32_t, uint32_t>>;
    case CellType::kInt64: return convert<int64_t, magnitude_of<int64_t, uint64_t>>;
    case CellType::kFloat8: return convert<uint8_t, magnitude_of_fnuz>;
    default: return nullptr;
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA

#include <array>
#include <deque>
#include <span>

#include "helpers.h"

namespace restride::test {
namespace {

struct BFloat16 {
  std::uint16_t bits;
};
struct Pixel {
  std::uint8_t red, green, blue;
};
struct Misdeclared {
  double value;
};
struct Nibble {
  std::uint8_t bits;
};

}  // namespace
}  // namespace restride::test

template <>
inline constexpr restride::DType restride::kDTypeOf<restride::test::BFloat16> = DType::kBFloat16;
template <>
inline const restride::DType restride::kDTypeOf<restride::test::Pixel> = DType::opaque(3);
template <>
inline constexpr restride::DType restride::kDTypeOf<restride::test::Misdeclared> = DType::kFloat32;
template <>
inline constexpr restride::DType restride::kDTypeOf<restride::test::Nibble> = DType::kFloat4Packed;

namespace restride::test {
namespace {

using enum DType::Kind;
using Floats = std::vector<float>;

static_assert(kDTypeOf<bool> == kBool);
static_assert(kDTypeOf<signed char> == kInt8 && kDTypeOf<unsigned char> == kUInt8);
static_assert(kDTypeOf<char> == (std::is_signed_v<char> ? kInt8 : kUInt8));
static_assert(kDTypeOf<std::byte> == kUInt8 && kDTypeOf<char16_t> == kUInt16);
static_assert(kDTypeOf<short> == kInt16 && kDTypeOf<unsigned short> == kUInt16);
static_assert(kDTypeOf<int> == kInt32 && kDTypeOf<unsigned> == kUInt32);
static_assert(kDTypeOf<long> == kInt64 && kDTypeOf<long long> == kInt64);
static_assert(kDTypeOf<unsigned long> == kUInt64 && kDTypeOf<unsigned long long> == kUInt64);
static_assert(kDTypeOf<float> == kFloat32 && kDTypeOf<double> == kFloat64);
static_assert(kDTypeOf<std::complex<float>> == kComplex64);
static_assert(kDTypeOf<std::complex<double>> == kComplex128);

/// The members of std::mdspan that every such type has.
template <class T>
struct Strided {
  T* data_handle() const { return data; }
  std::size_t rank() const { return extents.size(); }
  std::size_t extent(std::size_t axis) const { return extents[axis]; }
  int stride(std::size_t axis) const { return strides[axis]; }

  T* data;
  std::vector<std::size_t> extents;
  std::vector<int> strides;
};

/// Like a std::mdspan whose layout starts one element after its handle, and may not be strided.
struct WithOwnLayout : Strided<const float> {
  using reference = const float&;

  static constexpr std::size_t rank() { return 1; }
  bool is_strided() const { return has_strides; }
  bool empty() const { return extents[0] == 0; }
  auto mapping() const {
    return [this](std::size_t i) { return 1 + i * strides[0]; };
  }

  bool has_strides = true;
};

struct WithComputedValues : Strided<const float> {
  using reference = float;
};

template <class... Arguments>
using Made = decltype(view(std::declval<Arguments>()...));

template <class... Arguments>
concept Viewable = requires { typename Made<Arguments...>; };

static_assert(std::same_as<Made<float*, int>, MutableView>);
static_assert(std::same_as<Made<float* const&, int>, MutableView>);
static_assert(std::same_as<Made<const float*, int>, View>);
static_assert(std::same_as<Made<Floats&>, MutableView>);
static_assert(std::same_as<Made<const Floats&>, View>);
static_assert(std::same_as<Made<const std::span<float>&>, MutableView>);
static_assert(std::same_as<Made<std::span<const float>>, View>);
static_assert(std::same_as<Made<const float (&)[2][3]>, View>);
static_assert(std::same_as<Made<Strided<float>>, MutableView>);
static_assert(std::same_as<Made<Strided<const float>>, View>);

static_assert(!Viewable<Floats> && !Viewable<const Floats, int> && !Viewable<Floats, int, int>);
static_assert(!Viewable<std::array<float, 2>>);
static_assert(!Viewable<float*> && !Viewable<void*, int> && !Viewable<volatile float*, int>);
static_assert(!Viewable<long double*, int> && !Viewable<std::string*, int>);
static_assert(!Viewable<std::vector<bool>&> && !Viewable<std::deque<float>&>);
static_assert(!Viewable<std::vector<Floats>&> && !Viewable<WithComputedValues>);

Floats floats_of(const View& x) {
  Floats cells(product(to_ints(x.layout.shape)));
  copy(x, view(cells, x.layout.shape));
  return cells;
}

TEST(TypedView, OfAPointerCountsStridesInElements) {
  const double cells[] = {0, 1, 2, 3, 4, 5};
  const double* first = cells;
  EXPECT_EQ(view(first, {2, 3}).layout, Layout(kFloat64, {2, 3}, {24, 8}));
  EXPECT_EQ(floats_of(view(first, {3, 2}, {1, 3})), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(floats_of(view(first + 5, {2, 3}, {0, -2})), (Floats{5, 3, 1, 5, 3, 1}));
  EXPECT_EQ(floats_of(view(first + 4, {})), Floats{4});

  const Device gpu = {Device::kCuda, 1};
  EXPECT_EQ(view(first, 6).device, Device());
  EXPECT_EQ(view(first, 6, gpu).device, gpu);
  EXPECT_EQ(view(first, 3, 2, gpu).device, gpu);
}

TEST(TypedView, OfARangeHasItsLengthOrAGivenShape) {
  std::vector<short> cells = {0, 1, 2, 3, 4, 5};
  EXPECT_EQ(view(cells).data, cells.data());
  EXPECT_EQ(view(cells).layout, Layout(kInt16, {6}));
  EXPECT_EQ(floats_of(view(cells, {2, 2})), (Floats{0, 1, 2, 3}));
  EXPECT_EQ(floats_of(view(std::span(cells).subspan(1), 3, 2)), (Floats{1, 3, 5}));

  const Floats none;
  EXPECT_EQ(view(none).layout, Layout(kFloat32, {0}));
  EXPECT_EQ(view(none, {4, 0}).layout, Layout(kFloat32, {4, 0}));
}

TEST(TypedView, OfABuiltInArrayHasItsAxes) {
  const bool flags[2][1][3] = {{{true, false, false}}, {{false, true, true}}};
  EXPECT_EQ(view(flags).layout, Layout(kBool, {2, 1, 3}));
  EXPECT_EQ(floats_of(view(flags, 6)), (Floats{1, 0, 0, 0, 1, 1}));
}

TEST(TypedView, OfAnMdspanHasItsExtentsAndStrides) {
  const float cells[] = {0, 1, 2, 3, 4, 5};
  EXPECT_EQ(floats_of(view(Strided<const float>{cells, {3, 2}, {1, 3}})),
            (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(floats_of(view(Strided<const float>{cells + 2, {}, {}})), Floats{2});
  EXPECT_EQ(floats_of(view(WithOwnLayout{{cells, {3}, {2}}})), (Floats{1, 3, 5}));
}

TEST(TypedView, TakesTheCallersOwnTypes) {
  const BFloat16 numbers[] = {{0x3f80}, {0xc020}};
  EXPECT_EQ(floats_of(view(numbers)), (Floats{1, -2.5}));

  const Pixel pixels[] = {{1, 2, 3}, {4, 5, 6}};
  std::uint8_t flipped[6] = {};
  flip(view(pixels), {flipped, DType::opaque(3), 2});
  EXPECT_EQ(floats_of(view(flipped)), (Floats{4, 5, 6, 1, 2, 3}));
}

#if defined(__FLT16_MANT_DIG__) && defined(__x86_64__)
TEST(TypedView, TakesTheCompilersFloat16) {
  const _Float16 numbers[] = {static_cast<_Float16>(1), static_cast<_Float16>(-2.5)};
  EXPECT_EQ(floats_of(view(numbers)), (Floats{1, -2.5}));
}
#endif

TEST(TypedView, RefusesWhatDoesNotFit) {
  const Floats six(6);
  const float array[2][3] = {};
  const float* first = six.data();
  const auto expect = [](auto call, const std::string& error) { EXPECT_EQ(error_of(call), error); };
  expect([&] { view(six, {7}); },
         "value view: the shape (7,) reaches elements 0 to 6, but the range has 6 elements");
  expect([&] { view(array, {2, 4}); },
         "value view: the shape (2, 4) reaches elements 0 to 7, but the range has 6 elements");
  expect([&] { view(six, {2, 3}, {4, 1}); },
         "value view: the shape (2, 3) with strides (4, 1) reaches elements 0 to 6, but the range "
         "has 6 elements");
  expect([&] { view(six, 2, -1); },
         "value view: the shape (2,) with strides (-1,) reaches elements -1 to 0, but the range "
         "has 6 elements");
  expect([&] { view(six, {-1, 2}); },
         "value view: the view has shape (-1, 2), but no extent may be negative");
  expect([&] { view(first, {2, 3}, 1); },
         "value view: strides is (1,), but must have one entry for each axis of the shape (2, 3)");
  expect([&] { view(first, 2, kMin); },
         "value view: strides is (-9223372036854775808,), but none may exceed 2^56 bytes");
  expect([&] { view(first, six.size() - 7); },
         "value view: shape holds 18446744073709551615, but each entry must fit int64");
  expect([&] { view(Strided<const float>{first, {six.size() - 7}, {1}}); },
         "value view: shape holds 18446744073709551615, but each entry must fit int64");
  expect([&] { view(first, Dims(33, 1)); },
         "value view: the view has rank 33, but the limit is 32");
  expect([&] { view(WithOwnLayout{{first, {3}, {1}}, false}); },
         "value view: is_strided() of the mdspan is false, but must be true");
  EXPECT_TRUE(
      error_of([&] { view(six, {kMax, kMax}); }).starts_with("value view: the view is too large"));
  EXPECT_TRUE(error_of([&] { view(first, 1 << 30, 1 << 30); }).ends_with("at most 2^56 bytes"));

  const Misdeclared wide[1] = {};
  expect([&] { view(wide); },
         "type view: kDTypeOf gives float32 for a type of size 8, but its cells have another size");
  const Nibble nibbles[1] = {};
  expect([&] { view(nibbles); },
         "type view: kDTypeOf gives float4_e2m1fn_packed for a type of size 1, but its cells have "
         "another size");
}

}  // namespace
}  // namespace restride::test

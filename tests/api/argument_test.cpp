// The forms in which a list can be given. That a form compiles is half of each test.

#include <array>
#include <list>
#include <span>

#include "helpers.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using enum PadMode;

constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kOne = 1;

Ints listed(const IntegerList& list) {
  const Span<std::int64_t> items = list.checked("test", "list");
  return {items.begin(), items.end()};
}

Ints listed_widths(const PadWidths& widths) {
  Ints ends;
  for (const PadWidth& width : widths.checked())
    ends.insert(ends.end(), {width.before, width.after});
  return ends;
}

TEST(IntegerList, TakesContainersOfAnyIntegerType) {
  const Ints expected = {2, 3};
  Ints mutable_items = expected;
  const short array[] = {2, 3};
  EXPECT_EQ(listed(expected), expected);
  EXPECT_EQ(listed(std::vector<int>{2, 3}), expected);
  EXPECT_EQ(listed(std::vector<std::size_t>{2, 3}), expected);
  EXPECT_EQ(listed(std::vector<long long>{2, 3}), expected);
  EXPECT_EQ(listed(std::array<std::uint8_t, 2>{2, 3}), expected);
  EXPECT_EQ(listed(std::list<unsigned>{2, 3}), expected);
  EXPECT_EQ(listed(std::span(mutable_items)), expected);
  EXPECT_EQ(listed(std::span(array)), expected);
  EXPECT_EQ(listed(array), expected);
  EXPECT_EQ(listed(Dims{2, 3}), expected);
  EXPECT_EQ(listed(Span<std::int64_t>(expected)), expected);
  EXPECT_EQ(listed(Ints(100, -7)), Ints(100, -7));
}

TEST(IntegerList, TakesBracesAndSingleNumbers) {
  enum : std::uint8_t { kRows = 4 };
  const Ints items = {2, 3};
  EXPECT_EQ(listed({items.size()}), Ints{2});
  EXPECT_EQ(listed({items.size(), -1, 5U, kRows}), (Ints{2, -1, 5, 4}));
  EXPECT_EQ(listed({std::integral_constant<std::size_t, 6>()}), Ints{6});
  EXPECT_EQ(listed({kMin, std::size_t{kMax}}), (Ints{kMin, kMax}));
  EXPECT_EQ(listed(0), Ints{0});
  EXPECT_EQ(listed(items.size()), Ints{2});
}

TEST(IntegerList, BracesMeanWhatTheyDoForASpanOrDims) {
  const Ints items = {2, 3};
  EXPECT_EQ(listed({}), Ints{});
  EXPECT_EQ(listed({0}), Ints{0});
  EXPECT_EQ(listed({0, 3}), (Ints{0, 3}));
  EXPECT_EQ(listed({items}), items);
  EXPECT_EQ(listed({{2, 3}}), items);
  EXPECT_EQ(listed({items.data(), 1}), Ints{2});
  EXPECT_EQ(listed({nullptr, 0}), Ints{});
  EXPECT_EQ(listed({items.begin(), items.end()}), items);
  EXPECT_EQ(listed({items.rbegin(), items.rend()}), (Ints{3, 2}));
}

static_assert(!std::is_convertible_v<double, IntegerList>);
static_assert(!std::is_convertible_v<bool, IntegerList>);
static_assert(!std::is_convertible_v<std::string, IntegerList>);
static_assert(!std::is_convertible_v<std::vector<float>, IntegerList>);
static_assert(!std::is_convertible_v<DType::Kind, IntegerList>);

TEST(Dims, IsMadeFromAnyIntegers) {
  const std::vector<std::size_t> sizes = {2, 3};
  const Dims converted = sizes;
  EXPECT_EQ(to_ints(converted), (Ints{2, 3}));
  EXPECT_EQ(to_ints({sizes.size(), 5}), (Ints{2, 5}));
  EXPECT_EQ(to_ints(Dims({3})), Ints{3});
  EXPECT_EQ(to_ints(Dims(3)), (Ints{0, 0, 0}));
  EXPECT_EQ(to_ints(Dims(2, 7)), (Ints{7, 7}));
  EXPECT_TRUE(converted == sizes);
  EXPECT_FALSE(converted == (std::array{2, 4}));
  EXPECT_EQ(Layout(kInt16, sizes), Layout(kInt16, {2, 3}, std::array{6, 2}));
}

TEST(PadWidths, TakesNumPysFormsAndListsOfPadWidth) {
  const PadWidth width = {1, 2};
  const std::vector<PadWidth> widths = {{1, 2}, {3, 4}};
  const std::size_t cells = widths.size();
  EXPECT_EQ(listed_widths(cells), (Ints{2, 2}));
  EXPECT_EQ(listed_widths({0, 3}), (Ints{0, 3}));
  EXPECT_EQ(listed_widths({{cells, -1}, {0, cells}}), (Ints{2, -1, 0, 2}));
  EXPECT_EQ(listed_widths({}), Ints{});
  EXPECT_EQ(listed_widths({{1}, {}}), (Ints{1, 0, 0, 0}));
  EXPECT_EQ(listed_widths({{.before = 1, .after = 2}, {.after = 3}}), (Ints{1, 2, 0, 3}));
  EXPECT_EQ(listed_widths(width), (Ints{1, 2}));
  EXPECT_EQ(listed_widths({width, {3, 4}}), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(listed_widths(widths), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(listed_widths({widths.data(), 1}), (Ints{1, 2}));
}

static_assert(std::is_same_v<decltype(Span(&kOne, 1)), Span<std::size_t>>);

template <class Number>
concept MakesRanges = requires(const Value& x, Number stop) { slice(x, {0, stop}); };
static_assert(!MakesRanges<std::size_t>, "the 0 would be a null pointer");

/// `call` takes a Value alone, or a View and `out`. Both must give `expected`.
template <class Call>
void expect_both_forms(const Tensor& x, const Tensor& expected, Call call) {
  EXPECT_EQ(difference(expected, evaluate(x, call)), "");
  const GuardedTensor input(x);
  const GuardedTensor output(Layout(expected.dtype, expected.shape));
  call(input.view, output.view);
  EXPECT_EQ(difference(expected, read(output.view)), "");
}

// The expected cells are NumPy's, for np.arange(6).reshape(2, 3).
TEST(ShortForms, MeanWhatTheyDoInNumPy) {
  const auto expect = [](const Ints& cells, const Ints& shape, auto call) {
    expect_both_forms(iota({2, 3}), int64s(cells, shape), call);
  };
  expect({2, 1, 0, 5, 4, 3}, {2, 3},
         [](const auto& x, const auto&... out) { return flip(x, 1, out...); });
  expect({3, 4, 5, 0, 1, 2}, {2, 3},
         [](const auto& x, const auto&... out) { return flip(x, 0, out...); });
  expect({5, 4, 3, 2, 1, 0}, {2, 3},
         [](const auto& x, const auto&... out) { return flip(x, out...); });
  expect({0, 1, 2, 3, 4, 5}, {2, 3},
         [](const auto& x, const auto&... out) { return flip(x, {}, out...); });
  expect({3, 4, 5, 0, 1, 2}, {2, 3},
         [](const auto& x, const auto&... out) { return roll(x, 1, 0, out...); });
  expect({3, 4, 5, 0, 1, 2}, {2, 3},
         [](const auto& x, const auto&... out) { return roll(x, {1}, {0}, out...); });
  expect({5, 3, 4, 2, 0, 1}, {2, 3},
         [](const auto& x, const auto&... out) { return roll(x, 1, {0, 1}, out...); });
  expect({5, 0, 1, 2, 3, 4}, {2, 3},
         [](const auto& x, const auto&... out) { return roll(x, 1, out...); });
  expect({0, 3, 1, 4, 2, 5}, {3, 2},
         [](const auto& x, const auto&... out) { return transpose(x, out...); });
  expect({0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}, {2, 6},
         [](const auto& x, const auto&... out) { return tile(x, 2, out...); });
  expect({0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5}, {12},
         [](const auto& x, const auto&... out) { return repeat(x, 2, out...); });
  expect({1, 2, 4, 5}, {2, 2},
         [](const auto& x, const auto&... out) { return slice(x, Range{1, 3}, 1, out...); });
  expect({3, 4, 5}, {1, 3},
         [](const auto& x, const auto&... out) { return slice(x, {{1, 2}}, out...); });
  expect({0, 1, 2, 0, 3, 4, 5, 0, 0, 0, 0, 0}, {3, 4},
         [](const auto& x, const auto&... out) { return pad(x, {0, 1}, out...); });
  expect({5, 3, 4, 5, 3, 2, 0, 1, 2, 0, 5, 3, 4, 5, 3, 2, 0, 1, 2, 0}, {4, 5},
         [](const auto& x, const auto&... out) { return pad(x, 1, kWrap, out...); });
  expect({0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5}, {4, 3},
         [](const auto& x, const auto&... out) { return concat({x, x}, out...); });
  expect({0, 1, 2, 3, 4, 5}, {1, 2, 3},
         [](const auto& x, const auto&... out) { return stack({x}, out...); });
}

TEST(ShortForms, TakeTensorsOfNoAxesAndNoCells) {
  for (const Tensor& x : {int64s({7}, {1}), reference::reshape(int64s({7}), {}), iota({2, 0})}) {
    expect_both_forms(x, x, [](const auto& x, const auto&... out) { return flip(x, out...); });
    expect_both_forms(x, x, [](const auto& x, const auto&... out) { return roll(x, 3, out...); });
  }
}

TEST(ShortForms, PadTakesOneConstant) {
  const auto padded = [](const Value& x) { return pad(x, 1, kConstant, 9); };
  EXPECT_EQ(cells_of<std::int64_t>(evaluate(iota({2}), padded)), (Ints{9, 0, 1, 9}));

  using Complex = std::complex<float>;
  const Complex x = {1, 2};
  std::vector<Complex> out(2);
  pad({&x, kComplex64, 1}, {1, 0}, Complex(3, 4), {out.data(), kComplex64, out.size()});
  EXPECT_EQ(out, (std::vector<Complex>{{3, 4}, {1, 2}}));
}

TEST(ShortForms, ReshapeAndAstypeRunAtOnce) {
  const Ints x = {0, 1, 2, 3, 4, 5};
  std::vector<float> out(6);
  const View transposed(x.data(), Layout(kInt64, {3, 2}, {8, 24}));
  reshape(transposed, {out.data(), kFloat32, 6});
  EXPECT_EQ(out, (std::vector<float>{0, 3, 1, 4, 2, 5}));
  astype({x.data(), kInt64, 6}, {out.data(), kFloat32, 6});
  EXPECT_EQ(out, (std::vector<float>{0, 1, 2, 3, 4, 5}));
}

TEST(InputViews, MayBeMutable) {
  Ints cells = {0, 1, 2, 3};
  std::vector<MutableView> parts = {{&cells[2], kInt64, 2}, {&cells[0], kInt64, 2}};
  const Value a(parts[0].layout);
  const Value b(parts[1].layout);
  const Plan plan({a, b}, concat({a, b}));
  const auto expect_swapped = [](const Dims& shape, auto call) {
    Ints out(4);
    call(MutableView(out.data(), kInt64, shape));
    EXPECT_EQ(out, (Ints{2, 3, 0, 1}));
  };
  expect_swapped({4}, [&](const MutableView& out) { concat(parts, 0, out); });
  expect_swapped({4}, [&](const MutableView& out) { concat(std::span(parts), 0, out); });
  expect_swapped({4}, [&](const MutableView& out) { concat({parts.data(), 2}, 0, out); });
  expect_swapped({4}, [&](const MutableView& out) { concat({parts[0], parts[1]}, 0, out); });
  expect_swapped({2, 2}, [&](const MutableView& out) { stack(parts, 0, out); });
  expect_swapped({4}, [&](const MutableView& out) { plan.run(parts, out); });
}

static_assert(!std::is_convertible_v<std::vector<View>, Span<MutableView>>);

TEST(IntegerList, AValueBeyondInt64IsAnError) {
  const GuardedTensor input(iota({2}));
  const GuardedTensor output(Layout(kInt64, {2}));
  const View x = input.view;
  const MutableView out = output.view;
  const Value value(x.layout);
  const std::vector<std::size_t> huge = {0, kHuge};
  const auto expect = [&](const std::string& op_and_argument, auto call) {
    EXPECT_EQ(error_of(call), "value " + op_and_argument +
                                  " holds 18446744073709551615, but each entry must fit int64");
    EXPECT_TRUE(output.buffer.is_untouched());
  };
  // The cached plan for -1, which has the same bits, must not be found.
  Ints flipped(2);
  flip(x, -1, {flipped.data(), x.layout});
  expect("flip: axes", [&] { flip(x, kHuge, out); });
  expect("flip: axes", [&] { flip(value, {kHuge}); });
  expect("roll: shifts", [&] { roll(x, kHuge, 0, out); });
  expect("roll: shifts", [&] { roll(x, kHuge, out); });
  expect("roll: shifts", [&] { roll(value, kHuge); });
  expect("roll: axes", [&] { roll(value, 1, huge); });
  expect("slice: axes", [&] { slice(x, {{0, 2}}, kHuge, out); });
  expect("tile: counts", [&] { tile(x, huge, out); });
  expect("transpose: axes", [&] { transpose(x, kHuge, out); });
  expect("pad: widths", [&] { pad(x, {{kOne, kHuge}}, kEdge, out); });
  expect("pad: widths", [&] { pad(value, kHuge); });
  expect("reshape: shape", [&] { reshape(value, kHuge); });
  expect("broadcast_to: shape", [&] { broadcast_to(value, huge); });
  expect("split: points", [&] { split_at(value, huge); });
  expect("dynamic_slice: sizes", [&] { dynamic_slice(value, value, kHuge); });
  expect("Layout: shape", [&] { return Layout(kInt8, huge); });
  expect("Layout: shape", [&] { return Layout(kInt8, {huge.begin(), huge.end()}); });
  expect("Layout: strides", [&] { return Layout(kInt8, 1, kHuge); });
  expect("Dims: the list", [&] { return Dims{kHuge}; });
}

}  // namespace
}  // namespace restride::test

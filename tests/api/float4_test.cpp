// The casts of fp4 that lies two values to a byte.

#include "support/float4.h"
#include "helpers.h"
#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum DType::Kind;
using Bytes = std::vector<std::uint8_t>;
using Floats = std::vector<float>;

void expect_cast(const Tensor& x, DType dtype) {
  const Tensor actual = evaluate(x, [&](const Value& value) { return astype(value, dtype); });
  EXPECT_EQ(difference(reference::astype(x, dtype), actual), "")
      << x.dtype.name() << " to " << dtype.name();
}

TEST(Float4, TheFirstValueIsTheLowHalfOfAByte) {
  const Floats values = {0.5, 1, -6, 2.5, 100, -0.1F};
  Bytes bytes(3);
  astype(view(values), {bytes.data(), kFloat4Pair, 3});
  EXPECT_EQ(bytes, (Bytes{0x21, 0x4f, 0x87}));

  Floats rounded(6);
  copy({bytes.data(), kFloat4Packed, 6}, view(rounded));
  EXPECT_EQ(rounded, (Floats{0.5, 1, -6, 2, 6, 0}));
}

TEST(KernelFloat4, EveryByteIsUnpacked) {
  Bytes bytes(256 + 3);
  std::iota(bytes.begin(), bytes.end(), 0);
  expect_cast(tensor_of(kFloat4Pair, bytes), kFloat32);
  expect_cast(tensor_of(kFloat4Pair, bytes), kBFloat16);
}

TEST(KernelFloat4, EveryBFloat16AndItsNeighboursAreRounded) {
  std::vector<std::uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<std::uint32_t> floats;
  for (const std::uint32_t half : halves) {
    floats.insert(floats.end(), {(half << 16) - 1, half << 16, (half << 16) + 1});
  }
  for (const DType dtype : {kFloat4Pair, kFloat4Packed}) {
    expect_cast(tensor_of(kBFloat16, halves), dtype);
    expect_cast(tensor_of(kFloat32, floats), dtype);
  }
}

TEST(KernelFloat4, CastsTakeAnyLayouts) {
  for (const std::uint64_t seed : seeds(400)) {
    const Case test_case = random_float4_cast(seed);
    ASSERT_EQ(check(test_case, runner_of(make_plan(test_case))), "") << test_case.description;
  }
}

TEST(Float4, CastsJoinAChain) {
  Random random(1);
  const Tensor x = random_tensor(random, kFloat32, {6, 9});
  const auto chain = [](const Value& value) {
    const Value pairs = astype(pad(value, {{0, 0}, {1, 2}}, PadMode::kConstant, -2.6), kFloat4Pair);
    const Value rolled = pad(roll(neg(pairs), 2, 1), 1, PadMode::kConstant, 3);
    return transpose(slice(astype(rolled, kBFloat16), Range{1, -2}, 1));
  };
  Tensor expected = reference::pad(x, {{0, 0}, {1, 2}}, PadMode::kConstant, {{-2.6}});
  expected = reference::roll(reference::neg(reference::astype(expected, kFloat4Pair)), {2}, {1});
  expected = reference::pad(reference::astype(expected, kBFloat16), {{1, 1}, {2, 2}},
                            PadMode::kConstant, {{3}});
  expected = reference::transpose(reference::slice(expected, {{1, -2}}, {1}), {1, 0});
  EXPECT_EQ(difference(expected, evaluate(x, chain)), "");
}

TEST(Float4, AnOutputMayOverlapItsInput) {
  Floats cells = {1, 2, 3, 4, -1, -2, -3, -4};
  const Floats expected = cells;
  const MutableView pairs(cells.data(), kFloat4Pair, 4);
  astype(view(cells), pairs);
  astype(pairs, view(cells));
  EXPECT_EQ(cells, expected);
}

TEST(Float4, AnOutputWithGapsKeepsThem) {
  const Floats values = {1, 2};
  Bytes bytes = {0xf0, 0xf0};
  copy(view(values), {bytes.data(), Layout(kFloat4Packed, 2, 2)});
  EXPECT_EQ(bytes, (Bytes{0xf2, 0xf4}));
}

TEST(Float4, CastsTakeNoCellsOneCellAndTheHighestRank) {
  Random random(2);
  Ints longest(kMaxRank, 1);
  longest.back() = 2;
  for (const Ints& shape : {Ints{3, 0}, Ints{0, 4}, longest}) {
    expect_cast(random_tensor(random, kFloat32, shape), kFloat4Pair);
    expect_cast(random_tensor(random, kFloat4Pair, shape), kFloat32);
  }
  expect_cast(reference::reshape(tensor_of<float>(kFloat32, {-3}), {}), kFloat4Packed);
  expect_cast(reference::reshape(tensor_of(kFloat4Packed, Bytes{13}), {}), kFloat32);
}

TEST(Float4, OnlyAstypeChangesTheShape) {
  const Floats values(6);
  const GuardedTensor out(Layout(kFloat4Pair, {3}));
  const auto expect = [&](auto call, const std::string& error) {
    EXPECT_EQ(error_of(call), error);
    EXPECT_TRUE(out.buffer.is_untouched());
  };
  expect([&] { astype(view(values, {2, 3}), out.view); },
         "value astype: x has shape (2, 3), but its last axis must be even to make the pairs of "
         "float4_e2m1fn_x2");
  expect([&] { astype(view(values, 4), out.view); },
         "value astype: out has shape (3,), but must have the result's shape (2,)");
  expect([&] { astype(Value(Layout(kFloat4Pair, {})), kFloat32); },
         "value astype: x has shape (), but the cast from float4_e2m1fn_x2 to float32 needs a last "
         "axis for the pairs");
  expect(
      [&] { copy(view(values), out.view); },
      "type copy: there is no cast from float32 to float4_e2m1fn_x2 that keeps the shape; astype "
      "changes the last axis");
  expect([&] { concat({view(values)}, out.view); },
         "type concat: input 0 has dtype float32, which has no cast to float4_e2m1fn_x2");
  expect([&] { astype(Value(out.view.layout), kFloat16); },
         "type astype: there is no cast from float4_e2m1fn_x2 to float16; packed fp4 casts only to "
         "and from float32 and bfloat16");
  const Value huge(Layout(kFloat4Pair, std::int64_t{1} << 56));
  EXPECT_TRUE(error_of([&] {
                astype(huge, kFloat32);
              }).starts_with("value astype: the result is too large"));
}

}  // namespace
}  // namespace restride::test

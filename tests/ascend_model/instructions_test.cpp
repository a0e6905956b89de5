// What the model's instructions compute, against values worked out from their definitions.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "ascend_model/rig.h"

namespace restride::test {
namespace {

using namespace AscendC;
using enum RoundMode;
using ascend_model::Chip;
using Floats = std::vector<float>;
using Int16s = std::vector<std::int16_t>;
using Int32s = std::vector<std::int32_t>;
using Words = std::vector<std::uint16_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr std::int32_t kFiller = std::bit_cast<std::int32_t>(0xdbdbdbdb);

ascend_model::Counts on_one_core(const std::function<void()>& body, Chip chip = Chip::kA2) {
  return ascend_model::launch(chip, 1, [&] {
    const TPipe pipe;
    body();
  });
}

template <class T>
LocalTensor<T> local(const std::vector<T>& cells) {
  const LocalTensor<T> tensor = scratch<T>(cells.size());
  for (std::size_t i = 0; i < cells.size(); ++i) tensor.SetValue(i, cells[i]);
  return tensor;
}

template <class T>
std::vector<T> cells_of(const LocalTensor<T>& tensor, std::size_t count) {
  std::vector<T> cells(count);
  for (std::size_t i = 0; i < count; ++i) cells[i] = tensor.GetValue(i);
  return cells;
}

Int32s from_one_to(int last) {
  Int32s cells(last);
  std::iota(cells.begin(), cells.end(), 1);
  return cells;
}

TEST(ModelCopies, GapsOfAPlainCopyCountBlocksFromTheEndOfABurst) {
  const DeviceArray<std::int32_t> x(from_one_to(64)), y(32);
  on_one_core([&] {
    const auto tile = scratch<std::int32_t>(64);
    DataCopy(tile, x.tensor()[1], {2, 1, 2, 1});
    EXPECT_EQ(tile.GetValue(0), 2);
    EXPECT_EQ(tile.GetValue(16), 26);
    DataCopy(tile[32], tile, {2, 1, 1, 0});
    set_and_wait<HardEvent::V_MTE3>();
    DataCopy(y.tensor(), tile[32], {2, 1, 0, 2});
  });
  EXPECT_EQ(y.cells(), (Int32s{2, 3, 4, 5, 6, 7, 8, 9, 0,  0,  0,  0,  0,  0,  0,  0,
                               0, 0, 0, 0, 0, 0, 0, 0, 26, 27, 28, 29, 30, 31, 32, 33}));
}

TEST(ModelCopies, PaddedLoadFillsEachBurstToABlock) {
  const DeviceArray<std::int32_t> x(from_one_to(16));
  const auto loaded = [&](const auto& params, const auto& padding) {
    Int32s cells;
    on_one_core([&] {
      const auto tile = scratch<std::int32_t>(16);
      DataCopyPad(tile, x.tensor(), params, padding);
      cells = cells_of(tile, 16);
    });
    return cells;
  };
  using Padding = DataCopyPadExtParams<std::int32_t>;
  const DataCopyExtParams params(2, 12, 8, 0, 0);
  const Int32s padded = {9, 9, 1, 2, 3, 9, 9, 9, 9, 9, 6, 7, 8, 9, 9, 9};
  EXPECT_EQ(loaded(params, Padding(true, 2, 1, 9)), padded);
  EXPECT_EQ(loaded(DataCopyParams(2, 12, 8, 0), DataCopyPadParams(true, 2, 1, 9)), padded);
  constexpr std::int32_t k = kFiller;
  EXPECT_EQ(loaded(params, Padding(false, 2, 1, 9)),
            (Int32s{k, k, 1, 2, 3, k, k, k, k, k, 6, 7, 8, k, k, k}));
  EXPECT_EQ(loaded(params, Padding(true, 0, 0, 9)),
            (Int32s{1, 2, 3, k, k, k, k, k, 6, 7, 8, k, k, k, k, k}));
}

TEST(ModelCopies, PaddedStoreWritesExactlyItsBytesAndIsCounted) {
  const DeviceArray<std::int32_t> y(10);
  const ascend_model::Counts counts = on_one_core([&] {
    const auto tile = local(from_one_to(24));
    DataCopyPad(y.tensor()[1], tile, {2, 12, 1, 8, 0});
    DataCopyPad(y.tensor(), tile, {0, 12, 0, 0, 0});
    DataCopyPad(y.tensor(), tile, {1, 0, 0, 0, 0});
  });
  EXPECT_EQ(y.cells(), (Int32s{0, 1, 2, 3, 0, 0, 17, 18, 19, 0}));
  EXPECT_EQ(counts.gm_bytes(), 24);
  EXPECT_EQ(counts.touched_block_bytes, 96);
  EXPECT_EQ(counts.copy_instructions, 1);
  EXPECT_EQ(counts.mean_burst_bytes(), 12);
}

TEST(ModelCopies, AtomicStoresAddAndUnevenCoresShow) {
  const DeviceArray<std::int32_t> y(3);
  const ascend_model::Counts counts = ascend_model::launch(Chip::kA2, 3, [&] {
    const TPipe pipe;
    SetAtomicAdd<std::int32_t>();
    DataCopyPad(y.tensor(), local(from_one_to(3)),
                DataCopyExtParams(1, 4 + 4 * GetBlockIdx(), 0, 0, 0));
    SetAtomicNone();
  });
  EXPECT_EQ(y.cells(), (Int32s{3, 4, 3}));
  EXPECT_EQ(counts.imbalance(), 1.5);
}

TEST(ModelVectors, IntegersWrapAndLaterElementsAreLeftAlone) {
  on_one_core([] {
    const auto a = local(Int16s{-32768, 300, 7});
    const auto out = local(Int16s{0, 0, 5});
    const auto result = [&] { return cells_of(out, 3); };
    Muls(out, a, -1, 2);
    EXPECT_EQ(result(), (Int16s{-32768, -300, 5}));
    Mul(out, a, a, 2);
    EXPECT_EQ(result(), (Int16s{0, 24464, 5}));
    Adds(out, a, -1, 2);
    EXPECT_EQ(result(), (Int16s{32767, 299, 5}));
    Max(out, out, a, 2);
    EXPECT_EQ(result(), (Int16s{32767, 300, 5}));
    Or(out, out, a, 2);
    EXPECT_EQ(result(), (Int16s{-1, 300, 5}));
    ShiftRight(out, a, 4, 2);
    EXPECT_EQ(result(), (Int16s{-2048, 18, 5}));
    ShiftRight(out.ReinterpretCast<std::uint16_t>(), a.ReinterpretCast<std::uint16_t>(), 4, 2);
    EXPECT_EQ(result(), (Int16s{2048, 18, 5}));
  });
}

TEST(ModelVectors, MaskHasTheFirstElementInItsLowestBit) {
  on_one_core([] {
    Floats cells(64, 1);
    cells[0] = cells[9] = -3;
    const auto a = local(cells);
    const auto mask = scratch<std::uint8_t>(8);
    Compares(mask, a, 0.0F, CMPMODE::GT, 64);
    EXPECT_EQ(cells_of(mask, 3), (std::vector<std::uint8_t>{0xfe, 0xfd, 0xff}));
    Select(a, mask, a, 7.0F, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    EXPECT_EQ(cells_of(a, 10), (Floats{7, 1, 1, 1, 1, 1, 1, 1, 1, 7}));
  });
}

/// `Bits` is how the results of type D are read back.
template <class D, class Bits = D, class S>
std::vector<Bits> cast(const std::vector<S>& cells, RoundMode mode) {
  std::vector<Bits> results;
  on_one_core([&] {
    const auto out = scratch<D>(cells.size());
    Cast(out, local(cells), mode, cells.size());
    results = cells_of(out.template ReinterpretCast<Bits>(), cells.size());
  });
  return results;
}

TEST(ModelCasts, ToIntegersInEachMode) {
  const Floats cells = {2.5F, -2.5F, 3.5F, -0.7F};
  EXPECT_EQ(cast<std::int32_t>(cells, CAST_RINT), (Int32s{2, -2, 4, -1}));
  EXPECT_EQ(cast<std::int32_t>(cells, CAST_ROUND), (Int32s{3, -3, 4, -1}));
  EXPECT_EQ(cast<std::int32_t>(cells, CAST_FLOOR), (Int32s{2, -3, 3, -1}));
  EXPECT_EQ(cast<std::int32_t>(cells, CAST_CEIL), (Int32s{3, -2, 4, 0}));
  EXPECT_EQ(cast<std::int32_t>(cells, CAST_TRUNC), (Int32s{2, -2, 3, 0}));
}

TEST(ModelCasts, IntegersSaturate) {
  EXPECT_EQ(cast<std::int16_t>(Floats{1e9F, -kInfinity, kNan}, CAST_RINT),
            (Int16s{32767, -32768, 0}));
  EXPECT_EQ(cast<std::int16_t>(Int32s{40000, -40000, -5}, CAST_NONE), (Int16s{32767, -32768, -5}));
  EXPECT_EQ(cast<std::int8_t>(std::vector<half>{128, -129}, CAST_NONE),
            (std::vector<std::int8_t>{127, -128}));
}

TEST(ModelCasts, ToShortFloats) {
  // Two ties, the least subnormal, half of it, and the least float that overflows.
  const Floats cells = {1 + 0x1p-11F, 1 + 0x3p-11F, 0x1p-24F, -0x1p-25F, 65520};
  const auto to_half = cast<half, std::uint16_t, float>;
  EXPECT_EQ(to_half(cells, CAST_RINT), (Words{0x3c00, 0x3c02, 0x0001, 0x8000, 0x7c00}));
  EXPECT_EQ(to_half(cells, CAST_ROUND), (Words{0x3c01, 0x3c02, 0x0001, 0x8001, 0x7c00}));
  EXPECT_EQ(to_half(cells, CAST_ODD), (Words{0x3c01, 0x3c01, 0x0001, 0x8001, 0x7bff}));
  EXPECT_EQ(
      (cast<bfloat16_t, std::uint16_t>(Floats{1 + 0x1p-8F, 1 + 0x3p-8F, -kInfinity}, CAST_RINT)),
      (Words{0x3f80, 0x3f82, 0xff80}));
}

TEST(ModelCasts, EveryShortFloatSurvivesAFloat) {
  for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto word = static_cast<std::uint16_t>(bits);
    const float wide = std::bit_cast<half>(word);
    ASSERT_EQ(std::isnan(wide), (word & 0x7fff) > 0x7c00);
    ASSERT_TRUE(std::isnan(wide) || std::bit_cast<std::uint16_t>(half(wide)) == word) << bits;
    const auto top = std::bit_cast<float>(bits << 16);
    ASSERT_TRUE(std::isnan(top) || std::bit_cast<bfloat16_t>(word) == top) << bits;
    ASSERT_TRUE(std::isnan(top) || std::bit_cast<std::uint16_t>(bfloat16_t(top)) == word) << bits;
  }
}

}  // namespace
}  // namespace restride::test

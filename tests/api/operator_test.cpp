// Worked examples at the edges of each operator. Their answers are written out, so they also check
// the reference that the random tests rely on.

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "helpers.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum PadMode;

TEST(Pad, NegativeAndWideWidths) {
  const struct {
    Ints x;
    PadMode mode;
    PadWidth width;
    Ints expected;
  } rows[] = {
      {{1, 2, 3, 4}, kConstant, {-2, 2}, {3, 4, 0, 0}},
      {{1, 2, 3, 4}, kConstant, {-5, 3}, {0, 0}},
      {{1, 2, 3, 4}, kEdge, {-2, 2}, {3, 4, 4, 4}},
      {{1, 2, 3, 4}, kEdge, {-4, 2}, {4, 4}},
      {{1, 2, 3, 4}, kReflect, {-1, 2}, {2, 3, 4, 3, 2}},
      {{1, 2, 3, 4}, kReflect, {-2, 2}, {3, 4, 3, 2}},
      {{1, 2, 3, 4}, kReflect, {-4, 2}, {3, 2}},
      {{1, 2, 3, 4}, kSymmetric, {-4, 2}, {4, 3}},
      {{1, 2, 3, 4}, kWrap, {-1, 2}, {2, 3, 4, 2, 3}},
      {{1, 2, 3, 4}, kWrap, {3, -2}, {2, 1, 2, 1, 2}},
      {{1, 2, 3}, kReflect, {4, 1}, {1, 2, 3, 2, 1, 2, 3, 2}},
      {{1, 2, 3}, kSymmetric, {4, 1}, {3, 3, 2, 1, 1, 2, 3, 3}},
      {{1, 2, 3}, kWrap, {4, 1}, {3, 1, 2, 3, 1, 2, 3, 1}},
      {{1, 2, 3}, kWrap, {2, 0}, {2, 3, 1, 2, 3}},
      {{0, 1, 2}, kWrap, {1, 7}, {2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0}},
      {{1, 2}, kEdge, {3, 0}, {1, 1, 1, 1, 2}},
      {{}, kConstant, {1, 1}, {0, 0}},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(to_string(row.expected));
    const Tensor x = int64s(row.x);
    const auto padded = [&](const Value& value) { return pad(value, {row.width}, row.mode); };
    EXPECT_EQ(cells_of<std::int64_t>(evaluate(x, padded)), row.expected);
    EXPECT_EQ(cells_of<std::int64_t>(reference::pad(x, {row.width}, row.mode)), row.expected);
  }
}

TEST(Pad, EveryWidthOfShortAxes) {
  for (const PadMode mode : {kConstant, kEdge, kReflect, kSymmetric, kWrap}) {
    for (std::int64_t extent = 0; extent <= 5; ++extent) {
      for (std::int64_t before = -6; before <= 13; ++before) {
        for (std::int64_t after = -6; after <= 13; ++after) {
          const Tensor x = iota({extent});
          const auto padded = [&](const Value& value) {
            return pad(value, {{before, after}}, mode);
          };
          const std::int64_t length = extent + before + after;
          const std::int64_t kept =
              extent + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
          const bool has_source = mode == kConstant || (mode == kWrap ? kept : extent) > 0;
          const std::string label = to_string({static_cast<int>(mode), extent, before, after});
          if (length < 0 || (length > 0 && !has_source)) {
            ASSERT_THROW(evaluate(x, padded), Error) << label;
          } else {
            const Tensor expected = reference::pad(x, {{before, after}}, mode);
            ASSERT_EQ(difference(expected, evaluate(x, padded)), "") << label;
          }
        }
      }
    }
  }
}

TEST(Pad, AnEmptyAxisMayStayEmpty) {
  const Value x(Layout(DType::kFloat32, {0, 2}));
  for (const PadMode mode : {kConstant, kEdge, kReflect, kSymmetric, kWrap}) {
    EXPECT_EQ(to_ints(pad(x, {{0, 0}, {1, 1}}, mode).shape()), (Ints{0, 4}));
  }
}

TEST(Pad, CornersBelongToTheHighestAxis) {
  const auto padded = [](const Value& x) { return pad(x, {{1, 1}}, kConstant, {{2, 3}, {4, 5}}); };
  EXPECT_EQ(cells_of<std::int64_t>(evaluate(int64s({1}, {1, 1}), padded)),
            (Ints{4, 2, 5, 4, 1, 5, 4, 3, 5}));
}

/// The bits that a constant takes in `dtype`.
template <class Bits>
Bits constant_bits(DType dtype, const Scalar& constant) {
  const auto padded = [&](const Value& x) { return pad(x, {{1, 0}}, kConstant, {{constant}}); };
  return cells_of<Bits>(evaluate(Tensor(dtype, {1}), padded))[0];
}

TEST(Pad, ConstantsAreConvertedExactly) {
  constexpr std::int64_t kBeyondDouble = (std::int64_t{1} << 62) + 1;
  EXPECT_EQ(constant_bits<std::int64_t>(DType::kInt64, kBeyondDouble), kBeyondDouble);
  EXPECT_EQ(constant_bits<std::int64_t>(DType::kInt64, kMin), kMin);
  EXPECT_EQ(constant_bits<std::uint64_t>(DType::kUInt64, UINT64_MAX), UINT64_MAX);
  EXPECT_EQ(constant_bits<std::int32_t>(DType::kInt32, 2.7), 2);
  EXPECT_EQ(constant_bits<std::uint16_t>(DType::kFloat16, -1e9), 0xfc00);
  EXPECT_EQ(constant_bits<std::uint32_t>(DType::kFloat32, -0.0), 0x80000000);
  EXPECT_EQ(constant_bits<std::uint8_t>(DType::kFloat8E8M0Fnu, 4), 129);
  EXPECT_EQ(constant_bits<std::uint8_t>(DType::kFloat4Packed, -1.5), 0xb);
  EXPECT_EQ(constant_bits<std::uint8_t>(DType::kFloat4Pair, 6), 0x77);
  EXPECT_EQ(constant_bits<std::complex<double>>(DType::kComplex128, std::complex(1.0, -2.0)),
            std::complex(1.0, -2.0));
}

TEST(Pad, OneShotCallsTellConstantsApart) {
  const GuardedTensor x(Tensor(DType::kFloat64, {1}));
  const GuardedTensor out(Layout(DType::kFloat64, {2}));
  const auto padded_with = [&](const Scalar& constant) {
    pad(x.view, {{1, 0}}, {{constant}}, out.view);
    return cells_of<std::int64_t>(read(out.view))[0];
  };
  EXPECT_EQ(padded_with(0.0), 0);
  EXPECT_EQ(padded_with(-0.0), kMin);
  EXPECT_EQ(padded_with(kMin), std::bit_cast<std::int64_t>(-0x1p63));
}

TEST(Pad, NegReachesTheConstant) {
  const auto chain = [](const Value& x) { return neg(pad(x, {{1, 0}})); };
  EXPECT_EQ(cells_of<std::uint32_t>(evaluate(tensor_of<float>(DType::kFloat32, {1}), chain)),
            (std::vector<std::uint32_t>{0x80000000, 0xbf800000}));
}

TEST(Slice, FollowsPythonAtTheEndsOfInt64) {
  const struct {
    Range range;
    Ints expected;
  } rows[] = {
      {{-1, kMin, -1}, {4, 3, 2, 1, 0}},
      {{4, -1, -1}, {}},
      {{-1, kMax, -1}, {}},
      {{-1, INT32_MAX, -1}, {}},
      {{-9, kMin, -1}, {}},
      {{4, kMin, kMin}, {4}},
      {{1, 5, kMax}, {1}},
      {{kMin, kMax, 2}, {0, 2, 4}},
      {{kMax, kMin, -3}, {4, 1}},
  };
  for (const auto& row : rows) {
    const auto sliced = [&](const Value& x) { return slice(x, {row.range}); };
    EXPECT_EQ(cells_of<std::int64_t>(evaluate(iota({5}), sliced)), row.expected);
    EXPECT_EQ(cells_of<std::int64_t>(reference::slice(iota({5}), {row.range})), row.expected);
  }
}

TEST(DynamicSlice, ReadsAndClampsItsStartOnEachRun) {
  const GuardedTensor x(iota({5}));
  const GuardedTensor out(Layout(DType::kInt64, {2}));
  const std::pair<std::int64_t, std::int64_t> firsts[] = {{1, 1},  {3, 3},  {4, 3},  {kMax, 3},
                                                          {-1, 3}, {-4, 1}, {-6, 0}, {kMin, 0}};
  for (const auto& [start, first] : firsts) {
    dynamic_slice(x.view, View(&start, DType::kInt64, {1}), out.view);
    EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{first, first + 1})) << start;
  }
  const std::uint64_t beyond_int64 = UINT64_MAX - 3;
  dynamic_slice(x.view, View(&beyond_int64, DType::kUInt64, {1}), out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{3, 4}));
}

TEST(DynamicSlice, TakesStartsThatTheChainComputes) {
  const auto chain = [](const Value& x) { return dynamic_slice(x, neg(slice(x, {{4, 5}})), {2}); };
  EXPECT_EQ(cells_of<std::int64_t>(evaluate(iota({6}), chain)), (Ints{2, 3}));
}

TEST(Split, PointsOutOfOrderGiveOverlappingParts) {
  const std::vector<Ints> expected = {{0, 1, 2}, {}, {1, 2, 3, 4}};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto part = [&](const Value& x) { return split_at(x, {3, 1}).at(i); };
    EXPECT_EQ(cells_of<std::int64_t>(evaluate(iota({5}), part)), expected[i]);
  }
}

TEST(Roll, ReducesHugeShiftsAndAddsUpRepeatedAxes) {
  const auto rolled = [](const Ints& shifts) {
    const auto chain = [&](const Value& x) { return roll(x, shifts, Ints(shifts.size(), 0)); };
    return cells_of<std::int64_t>(evaluate(iota({5}), chain));
  };
  EXPECT_EQ(rolled({kMin}), (Ints{3, 4, 0, 1, 2}));
  EXPECT_EQ(rolled({kMax, kMax}), (Ints{1, 2, 3, 4, 0}));
}

TEST(Neg, ReadsAFieldOfPackedRecords) {
  const GuardedTensor field(Layout(DType::kFloat64, {3}, {12}));
  write(tensor_of<double>(DType::kFloat64, {1, -2, 3}), field.view);
  const GuardedTensor out(Layout(DType::kFloat64, {3}));
  neg(field.view, out.view);
  EXPECT_EQ(cells_of<double>(read(out.view)), (std::vector<double>{-1, 2, -3}));
}

TEST(Neg, ComesBeforeTheCastToOut) {
  const GuardedTensor x(tensor_of<std::int8_t>(DType::kInt8, {-128, 5}));
  const GuardedTensor out(Layout(DType::kInt64, {2}));
  neg(x.view, out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{-128, -5}));
}

TEST(Concat, JoinsPackedCellsInsideAByte) {
  const std::uint8_t first[] = {0x21, 0xf3};
  const std::uint8_t second[] = {0x4f, 0x65};
  Layout odd(DType::kFloat4Packed, {3});
  odd.odd_start = true;
  std::vector<std::uint8_t> out(3);
  concat({View(first, DType::kFloat4Packed, {3}), View(second, odd)}, 0,
         MutableView(out.data(), DType::kFloat4Packed, {6}));
  EXPECT_EQ(out, (std::vector<std::uint8_t>{0x21, 0x43, 0x65}));
}

TEST(Concat, TakesNullPointersToNoCells) {
  const GuardedTensor x(iota({2}));
  const GuardedTensor out(Layout(DType::kInt64, {2}));
  concat({View(nullptr, DType::kInt64, {0}), x.view}, 0, out.view);
  EXPECT_EQ(cells_of<std::int64_t>(read(out.view)), (Ints{0, 1}));
}

TEST(Concat, TakesAHundredThousandInputs) {
  constexpr std::int64_t kInputs = 100'000;
  const Tensor rows = iota({kInputs, 3});
  std::vector<View> inputs;
  for (std::int64_t i = kInputs - 1; i >= 0; --i) {
    inputs.emplace_back(rows.cell(3 * i), DType::kInt64, Dims{3});
  }
  const Tensor flipped = reference::flip(rows, {0});

  const GuardedTensor joined(Layout(DType::kInt64, {3 * kInputs}));
  concat(inputs, 0, joined.view);
  EXPECT_EQ(difference(reference::reshape(flipped, {3 * kInputs}), read(joined.view)), "");

  const GuardedTensor columns(Layout(DType::kInt64, {3, kInputs}));
  stack(inputs, 1, columns.view);
  EXPECT_EQ(difference(reference::transpose(flipped, {1, 0}), read(columns.view)), "");
}

/// Zeros that take memory only where they are written.
class SparseBytes {
 public:
  explicit SparseBytes(std::int64_t size)
      : size_(size),
        data_(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  SparseBytes(const SparseBytes&) = delete;
  SparseBytes& operator=(const SparseBytes&) = delete;
  ~SparseBytes() { munmap(data_, size_); }

  std::uint8_t* data() const { return static_cast<std::uint8_t*>(data_); }

 private:
  std::int64_t size_;
  void* data_;
};

constexpr std::int64_t kPast32Bits = (std::int64_t{1} << 32) + 4099;

TEST(KernelOffsets, StridesMayPass32Bits) {
  const SparseBytes from(3 * kPast32Bits);
  const SparseBytes to(3 * kPast32Bits);
  const MutableView x(from.data(), Layout(DType::kInt64, {3, 40}, {kPast32Bits, 8}));
  write(iota({3, 40}), x);

  const MutableView rows(to.data(), x.layout);
  flip(x, {0}, rows);
  EXPECT_EQ(difference(reference::flip(iota({3, 40}), {0}), read(rows)), "");

  const GuardedTensor columns(Layout(DType::kInt64, {40, 3}));
  transpose(x, {1, 0}, columns.view);
  EXPECT_EQ(difference(reference::transpose(iota({3, 40}), {1, 0}), read(columns.view)), "");
}

TEST(SlowSizes, ConcatWritesMoreThan4GiB) {
  constexpr std::int64_t kSide = std::int64_t{1} << 15;
  const std::uint8_t cells[] = {1, 2, 3, 4, 5};
  std::vector<View> inputs;
  std::vector<std::uint8_t> row;
  for (const std::uint8_t& cell : cells) {
    inputs.emplace_back(&cell, Layout(DType::kUInt8, {kSide, kSide}, {0, 0}));
    row.insert(row.end(), kSide, cell);
  }
  const SparseBytes out(5 * kSide * kSide);
  concat(inputs, 1, MutableView(out.data(), DType::kUInt8, {kSide, 5 * kSide}));
  for (std::int64_t i = 0; i < kSide; ++i) {
    ASSERT_EQ(std::memcmp(out.data() + i * row.size(), row.data(), row.size()), 0) << "row " << i;
  }
}

TEST(SlowSizes, OneAxisMayPass32Bits) {
  const SparseBytes x(kPast32Bits);
  const SparseBytes out(kPast32Bits + 2);
  const Ints marks = {0, INT32_MAX, UINT32_MAX, kPast32Bits - 1};
  for (std::size_t i = 0; i < marks.size(); ++i) x.data()[marks[i]] = i + 1;
  pad(View(x.data(), DType::kUInt8, {kPast32Bits}), {{1, 1}}, kWrap,
      MutableView(out.data(), DType::kUInt8, {kPast32Bits + 2}));
  EXPECT_EQ(out.data()[0], 4);
  EXPECT_EQ(std::memcmp(out.data() + 1, x.data(), kPast32Bits), 0);
  EXPECT_EQ(out.data()[kPast32Bits + 1], 1);
}

}  // namespace
}  // namespace restride::test

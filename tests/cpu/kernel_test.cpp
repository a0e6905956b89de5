#include "cpu/kernel_set.h"
#include "cpu/schedules.h"
#include "cpu/tuning.h"
#include "runtime/machine.h"
#include "support/random.h"
#include "support/random_tensor.h"
#include "support/reference.h"

// Shapes that reach each family of kernels, at the lengths around its steps. Chains are written
// once, for both symbolic values and the reference's tensors.

namespace restride::test {
namespace {

using reference::astype, reference::concat, reference::flip, reference::neg, reference::pad,
    reference::repeat, reference::slice, reference::split_at, reference::transpose;
using restride::astype, restride::concat, restride::flip, restride::neg, restride::pad,
    restride::repeat, restride::slice, restride::split_at, restride::transpose;

constexpr DType::Kind kWidths[] = {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64,
                                   DType::kComplex128};

DType dtype_of(const Value& x) { return x.dtype(); }
DType dtype_of(const Tensor& x) { return x.dtype; }

template <class T>
std::vector<T> as_list(T one) {
  return {std::move(one)};
}
template <class T>
std::vector<T> as_list(std::vector<T> several) {
  return several;
}

Tensor random_cells(DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  Random random(tensor.bytes.size());
  const std::uint64_t mask = dtype == DType::kFloat4Packed ? 0xf : 0xff;
  for (std::byte& byte : tensor.bytes) byte = static_cast<std::byte>(random.bits() & mask);
  return tensor;
}

/// The kernels that a plan takes when it does not stream.
struct Kernels {
  bool has(cpu::KernelFamily family) const { return (families & family) != 0; }
  /// Whether it takes this family alone. An instruction set without a lookup need not.
  bool are_just(cpu::KernelFamily family) const { return families == family || !has_lookup(); }

  int families;
  /// Whether its transposes can also stream their own squares.
  bool streams_squares;
  std::string description;
};

/// Checks `chain` on `count` inputs, next to the guard page at either end.
template <class Chain>
Kernels check_chain(DType dtype, const Ints& shape, int count, Chain chain) {
  Case test_case;
  std::vector<Tensor> tensors;
  const Layout layout(dtype, to_dims(shape));
  for (int i = 0; i < count; ++i) {
    tensors.push_back(i == 0 ? random_cells(dtype, shape)
                             : reference::roll(tensors.back(), {1}, {0}));
    test_case.inputs.push_back({Value(layout), layout, {}, tensors.back()});
  }
  const std::vector<Value> results = as_list(chain(values_of(test_case.inputs)));
  const std::vector<Tensor> expected = as_list(chain(tensors));
  for (std::size_t i = 0; i < results.size(); ++i) {
    test_case.outputs.push_back(
        {results[i], Layout(results[i].dtype(), results[i].shape()), {}, expected[i]});
  }
  const Plan plan = make_plan(test_case);
  const cpu::Schedule squares = schedule_of(plan, cpu::Stores::kStreamedSquares);
  const auto is_streamed = [](const cpu::Move& move) {
    return move.kernel == cpu::kernels().streamed_transpose;
  };
  const bool streams_squares = std::any_of(squares.moves.begin(), squares.moves.end(), is_streamed);
  const auto check_at = [&](Placement inputs, Placement outputs, const Runner& run) {
    for (Operand& input : test_case.inputs) input.placement = inputs;
    for (Operand& output : test_case.outputs) output.placement = outputs;
    EXPECT_EQ(check(test_case, run), "") << to_string(layout) << "\n" << plan.describe();
  };
  check_at({false}, {false, 3}, runner_of(plan));
  check_at({true}, {true}, runner_of(plan));
  // A kernel that aligns its stores moves furthest when the output starts just short of a vector.
  check_at({true}, {false, 30}, runner_of(plan, schedule_of(plan, cpu::Stores::kPrefetched)));
  if (streams_squares) {
    check_at({true}, {false}, runner_of(plan, squares));
    check_at({false}, {true, 16}, runner_of(plan, squares));
  }
  return {families_of(schedule_of(plan)), streams_squares, plan.describe()};
}

template <class Chain>
Kernels check_chain(DType dtype, const Ints& shape, Chain chain) {
  return check_chain(dtype, shape, 1, [&](const auto& inputs) { return chain(inputs[0]); });
}

TEST(KernelFamily, RowsOfEveryLength) {
  for (std::int64_t cells = 1; cells < 300; ++cells) {
    const auto crop = [&](const auto& x) { return slice(x, {Range{1, cells + 1}}, {1}); };
    EXPECT_TRUE(check_chain(DType::kUInt8, {5, cells + 70}, crop).has(cpu::kRows));
    check_chain(DType::kFloat16, {5, cells + 70}, [&](const auto& x) { return neg(crop(x)); });
  }
}

TEST(KernelFamily, FillsOfEveryLength) {
  for (const DType dtype : kWidths) {
    for (std::int64_t width = 2; width < 70; width += 1 + width / 8) {
      const auto widen = [&](const auto& x) {
        return pad(x, {{0, 0}, {width, 0}}, PadMode::kEdge);
      };
      EXPECT_TRUE(check_chain(dtype, {3, 200}, widen).has(cpu::kFill));
    }
  }
  const auto repeat_pixel = [](const auto& x) { return repeat(x, 300, 1); };
  EXPECT_TRUE(check_chain(DType::kUInt8, {2, 1, 11}, repeat_pixel).has(cpu::kFill));
}

TEST(KernelFamily, Interleaves) {
  const auto join = [](const auto& inputs) { return concat(inputs, 1, dtype_of(inputs[0])); };
  for (const DType dtype : kWidths) {
    for (const int count : {2, 3, 4, 5, 7, 9, 19, 70}) {
      for (const std::int64_t width : {1, 3}) {
        check_chain(dtype, {8000 / count / dtype.size() + 17, width}, count, join);
      }
    }
  }
  EXPECT_TRUE(check_chain(DType::kUInt8, {1001, 1}, 3, join)
                  .are_just(has_wide_vectors() ? cpu::kShuffle : cpu::kZip));
  EXPECT_TRUE(check_chain(DType::kUInt8, {301, 1}, 200, join).has(cpu::kTranspose));
}

TEST(KernelFamily, StepsAndReversals) {
  for (const DType dtype : kWidths) {
    for (const std::int64_t step : {-3, -1, 2, 3, 5, 9}) {
      for (const std::int64_t cells : {7, 67, 1001}) {
        check_chain(dtype, {2000 / cells, cells},
                    [&](const auto& x) { return neg(slice(x, {Range{{}, {}, step}}, {1})); });
      }
    }
  }
  const auto drop_alpha = [](const auto& x) { return slice(x, {Range{0, 3}}, {1}); };
  EXPECT_TRUE(check_chain(DType::kUInt8, {1001, 4}, drop_alpha).are_just(cpu::kShuffle));
}

TEST(KernelFamily, MirrorsAndChannelMoves) {
  for (const DType dtype : {DType::kUInt8, DType::kFloat16, DType::kFloat32}) {
    for (const std::int64_t channels : {2, 3, 5, 7}) {
      // From rows that are too short for a wide window to rows of several rounds.
      for (const std::int64_t pixels : {5, 11, 21, 22, 33, 130}) {
        const Ints shape = {3000 / pixels, pixels, channels};
        check_chain(dtype, shape, [](const auto& x) { return flip(x, {1}); });
        check_chain(dtype, shape, [](const auto& x) { return neg(flip(x, {2})); });
      }
    }
  }
}

TEST(KernelFamily, AMirrorOfPixelsTakesOneWideWindowForEachVector) {
  if (!runtime::uses_vbmi()) GTEST_SKIP() << "Wide windows need AVX-512 VBMI";
  for (const DType dtype : {DType::kUInt8, DType::kFloat32}) {
    const Value x(Layout(dtype, {100, 640, 3}));
    const cpu::Schedule schedule = schedule_of(Plan({x}, {flip(x, {1})}));
    ASSERT_FALSE(schedule.shuffles.empty());
    EXPECT_EQ(schedule.shuffles.front().kernel,
              cpu::shuffle_kernel_for(3, 1, cpu::Windows::kWide, cpu::Finish::kNone));
  }
}

TEST(KernelFamily, NarrowPads) {
  for (const PadMode mode :
       {PadMode::kConstant, PadMode::kEdge, PadMode::kReflect, PadMode::kWrap}) {
    for (const std::int64_t cells : {3, 14, 45}) {
      const auto border = [&](const auto& x) { return pad(x, {{1, 0}, {2, 1}, {1, 2}}, mode); };
      check_chain(DType::kUInt8, {9, 401, cells}, border);
      check_chain(DType::kInt16, {200, 5, cells}, [&](const auto& x) { return neg(border(x)); });
    }
  }
}

TEST(KernelFamily, Transposes) {
  const auto swap = [](const auto& x) { return transpose(x, {1, 0}); };
  for (const DType dtype : kWidths) {
    for (const std::int64_t side : Ints{2, 3, 7, 13, 24, 33, 512 / dtype.size()}) {
      const std::int64_t other = side % 2 == 0 ? 512 / dtype.size() : 20000 / side / dtype.size();
      check_chain(dtype, {side, other}, swap);
      check_chain(dtype, {other, side}, [&](const auto& x) { return neg(swap(flip(x, {1}))); });
    }
    const Kernels kernels = check_chain(dtype, {70000 / 67 / dtype.size(), 67}, swap);
    // A cell that fills a vector is just a row.
    EXPECT_TRUE(kernels.has(cpu::kTranspose) || dtype.size() == 16);
    check_chain(dtype, {3, 5, 41, 6}, [](const auto& x) { return transpose(x, {3, 2, 1, 0}); });
    check_chain(dtype, {67, 90}, [&](const auto& x) {
      return repeat(swap(slice(x, {Range{{}, {}, 2}}, {1})), 3, 1);
    });
  }
}

TEST(KernelFamily, ColumnsToRecordsAndBack) {
  const auto swap = [](const auto& x) { return transpose(x, {0, 2, 1}); };
  const auto join = [&](const auto& inputs) { return concat(inputs, 1, dtype_of(inputs[0])); };
  for (const DType dtype : {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    for (int columns = 2; columns * dtype.size() <= 33; ++columns) {
      check_chain(dtype, {2, columns, 131}, swap);
      check_chain(dtype, {2, 131, columns}, swap);
      check_chain(dtype, {1, 131, columns}, [&](const auto& x) { return neg(swap(flip(x, {1}))); });
      check_chain(dtype, {1, 131, columns},
                  [&](const auto& x) { return swap(slice(x, {Range{{}, {}, -2}}, {2})); });
      check_chain(dtype, {259, 1}, columns, [&](auto inputs) {
        inputs[1] = neg(inputs[1]);
        return pad(join(inputs), {{0, 0}, {0, columns % 2}}, PadMode::kConstant);
      });
    }
  }
  const Kernels zip = check_chain(DType::kUInt8, {1001, 1}, 13, join);
  const Kernels unzip = check_chain(DType::kUInt8, {1, 8001, 3}, swap);
  EXPECT_TRUE(zip.are_just(cpu::kZip));
  EXPECT_TRUE(unzip.are_just(cpu::kUnzip));
  EXPECT_EQ(zip.description.find(" zip") != std::string::npos, has_lookup());
  EXPECT_EQ(unzip.description.find(" unzip") != std::string::npos, has_lookup());
}

TEST(KernelFamily, RepeatsOfSlowParts) {
  const auto thrice = [](const auto& x, std::int64_t axis) { return repeat(x, 3, axis); };
  for (const DType dtype : {DType::kInt8, DType::kFloat32}) {
    for (const std::int64_t axis : {0, 1, 2}) {
      const Ints shape = {2, 2400 / dtype.size(), 19};
      check_chain(dtype, shape, [&](const auto& x) {
        return thrice(neg(pad(x, {{0, 0}, {0, 0}, {2, 1}}, PadMode::kReflect)), axis);
      });
      check_chain(dtype, shape,
                  [&](const auto& x) { return thrice(transpose(x, {0, 2, 1}), axis); });
      check_chain(dtype, shape,
                  [&](const auto& x) { return thrice(astype(x, DType::kFloat16), axis); });
    }
  }
}

TEST(KernelFamily, TilesOfSeveralParts) {
  for (const DType dtype : {DType::kUInt8, DType::kFloat32}) {
    for (const PadMode mode : {PadMode::kConstant, PadMode::kEdge}) {
      check_chain(dtype, {147, 3, 45, 4}, [&](const auto& x) {
        return pad(transpose(x, {1, 2, 0, 3}), {{0, 0}, {0, 0}, {0, 0}, {3, 2}}, mode);
      });
    }
  }
}

/// Checks a dense copy of a view whose cells may overlap, and its negation.
void check_view(const Layout& layout) {
  const GuardedTensor memory(layout);
  const Extent extent = extent_of(layout);
  const Tensor bytes = random_cells(DType::kUInt8, {extent.bytes});
  std::memcpy(memory.buffer.data(), bytes.cell(0), extent.bytes);
  const Value x(layout);
  const Tensor cells = read(memory.view);
  const Layout dense(layout.dtype, layout.shape);
  Case test_case;
  test_case.inputs = {{x, layout, {}, cells}};
  test_case.outputs = {{x, dense, {}, cells}, {neg(x), dense, {}, neg(cells)}};
  EXPECT_EQ(check(test_case, runner_of(make_plan(test_case))), "") << to_string(layout);
}

TEST(KernelFamily, SlidingWindows) {
  for (const DType dtype : kWidths) {
    for (const std::int64_t step : {1, 2, 3, 8, 15}) {
      const std::int64_t stride = step * dtype.size();
      for (const std::int64_t window : {8, 32}) {
        check_view({dtype, {100, window}, {stride, stride}});
        check_view({dtype, {window, 100}, {stride, -stride}});
      }
    }
  }
}

TEST(KernelFamily, AnyStrides) {
  for (const std::uint64_t seed : seeds(60)) {
    Random random(seed);
    const DType dtype = kWidths[random.between(0, std::ssize(kWidths) - 1)];
    const std::int64_t unit = random.percent(80) ? dtype.size() : 1;
    const Ints shape = random_shape(random, random.between(2, 5), random.log_between(100, 20000));
    Dims strides;
    for (const std::int64_t extent : shape) {
      const int step = random.pick({0, 1, 1, 2, 3, 8, 8, extent < 200 ? 512 : 5});
      strides.push_back(unit * (random.percent(33) ? -step : step));
    }
    check_view({dtype, to_dims(shape), strides});
  }
}

// Plans differ most where pieces interleave and read in another order.
TEST(KernelFamily, AnyTransposedCluster) {
  for (const std::uint64_t seed : seeds(40)) {
    Random random(seed);
    const DType dtype = kWidths[random.between(0, std::ssize(kWidths) - 1)];
    const Ints shape = random_shape(random, 4, random.log_between(4000, 60000) / dtype.size());
    const Ints order = random.permutation(4);
    const std::int64_t axis = random.between(2, 3);
    const std::int64_t repeated_axis = random.between(0, 3);
    const std::int64_t step = random.pick({1, 1, -1, 2});
    const PadMode mode = random.pick({PadMode::kConstant, PadMode::kEdge, PadMode::kWrap});
    const std::int64_t width = random.between(0, 2);
    const std::int64_t repeats = random.between(1, 3);
    const bool joins = random.percent(50);
    SCOPED_TRACE("seed " + std::to_string(seed));
    check_chain(dtype, shape, [&](const auto& x) {
      auto y = transpose(slice(x, {Range{{}, {}, step}}, {3}), order);
      if (joins) y = concat({y, neg(y)}, axis, dtype);
      return repeat(pad(y, {{0, 0}, {0, 0}, {0, 0}, {width, width}}, mode), repeats, repeated_axis);
    });
  }
}

TEST(KernelFamily, PixelsToFloats) {
  for (const DType dtype : {DType::kUInt8, DType::kUInt16, DType::kInt8, DType::kFloat16}) {
    for (const std::int64_t channels : {2, 3, 4, 9}) {
      const auto load = [](const auto& x) {
        return astype(transpose(flip(x, {1}), {2, 0, 1}), DType::kFloat32);
      };
      const Kernels kernels = check_chain(dtype, {5, 203, channels}, load);
      EXPECT_TRUE(channels > 4 || kernels.are_just(cpu::kUnzip)) << kernels.description;
    }
  }
}

/// The casts that a kernel can do as it stores. Random cells include NaNs of both kinds.
constexpr std::pair<DType::Kind, DType::Kind> kFinishCasts[] = {
    {DType::kUInt8, DType::kFloat32},    {DType::kInt8, DType::kFloat32},
    {DType::kUInt16, DType::kFloat32},   {DType::kInt16, DType::kFloat32},
    {DType::kFloat16, DType::kFloat32},  {DType::kBFloat16, DType::kFloat32},
    {DType::kInt32, DType::kFloat32},    {DType::kFloat32, DType::kFloat16},
    {DType::kFloat32, DType::kBFloat16}, {DType::kFloat64, DType::kFloat32}};

TEST(KernelFamily, TransposesCastAsTheyStore) {
  for (const auto& cast : kFinishCasts) {
    for (const std::int64_t step : {1, -1, 2}) {
      const auto chain = [&](const auto& x) {
        return astype(transpose(slice(x, {Range{{}, {}, step}}, {1}), {1, 0}), cast.second);
      };
      const Kernels kernels = check_chain(cast.first, {61, 75}, chain);
      EXPECT_TRUE(kernels.are_just(cpu::kTranspose)) << kernels.description;
      const Kernels aligned = check_chain(cast.first, {96, 227}, chain);
      EXPECT_EQ(aligned.streams_squares, has_lookup()) << aligned.description;
    }
  }
}

TEST(KernelFamily, UnzipsCastAsTheyStore) {
  for (const auto& cast : kFinishCasts) {
    const auto planes = [&](const auto& x) { return astype(transpose(x, {0, 2, 1}), cast.second); };
    for (const std::int64_t channels : {2, 3, 4}) {
      const Kernels kernels = check_chain(cast.first, {5, 682, channels}, planes);
      EXPECT_TRUE(DType(cast.first).size() > 4 || kernels.are_just(cpu::kUnzip))
          << kernels.description;
    }
  }
}

TEST(KernelFamily, WeavesCastAsTheyStore) {
  for (const auto& cast : kFinishCasts) {
    const auto mirror = [&](const auto& x) { return astype(flip(x, {1}), cast.second); };
    const Kernels kernels = check_chain(cast.first, {20, 509}, mirror);
    EXPECT_TRUE(DType(cast.first).size() > 2 || kernels.are_just(cpu::kWeave))
        << kernels.description;
  }
}

TEST(KernelFamily, TransposesSkipCellsAndNegateOnTheirWay) {
  for (const DType dtype : {DType::kInt8, DType::kInt16, DType::kFloat32, DType::kInt64}) {
    for (const std::int64_t step : {1, 2, -2, 3, 4}) {
      const auto chain = [&](const auto& x) {
        return neg(transpose(slice(x, {Range{{}, {}, step}}, {1}), {1, 0}));
      };
      const Kernels kernels = check_chain(dtype, {64, 64 * std::abs(step) - 1}, chain);
      EXPECT_TRUE(std::abs(step) > 2 || dtype.size() == 8 || kernels.are_just(cpu::kTranspose))
          << kernels.description;
    }
  }
}

TEST(KernelFamily, TransposesOfOddCells) {
  for (const std::int64_t channels : {3, 5, 6, 7}) {
    for (const Ints& sides : {Ints{8, 130}, Ints{131, 6}, Ints{67, 45}, Ints{192, 70}}) {
      const Ints shape = {sides[0], sides[1], channels};
      const auto swap = [](const auto& x) { return transpose(x, {1, 0, 2}); };
      const Kernels kernels = check_chain(DType::kUInt8, shape, swap);
      EXPECT_TRUE(sides[0] != 192 || kernels.are_just(cpu::kTranspose)) << kernels.description;
      for (const std::int64_t axis : {0, 1}) {
        check_chain(DType::kUInt8, shape, [&](const auto& x) { return swap(flip(x, {axis})); });
      }
    }
  }
}

TEST(KernelFamily, TransposesStreamRowsOfWholeLines) {
  for (const DType dtype : kWidths) {
    const std::int64_t line = 64 / dtype.size();
    const auto swap = [](const auto& x) { return transpose(x, {1, 0}); };
    for (const std::int64_t lines : {1, 3, 7}) {
      EXPECT_TRUE(check_chain(dtype, {lines * line, 101}, swap).streams_squares);
    }
    EXPECT_FALSE(check_chain(dtype, {line + 1, 101}, swap).streams_squares);
    const auto reverse = [](const auto& x) { return transpose(x, {3, 2, 1, 0}); };
    EXPECT_TRUE(check_chain(dtype, {line, 3, 9, 21}, reverse).streams_squares);
  }
}

TEST(KernelFamily, IntegersAreNegatedByMasksUnlessTheirRowsAreLong) {
  for (const DType dtype : {DType::kInt8, DType::kUInt16, DType::kInt32, DType::kInt64}) {
    for (const std::int64_t cells : {1, 3, 5, 19, 70, 1100}) {
      const auto both_signs = [](const auto& x) { return concat({x, neg(x)}, 1, dtype_of(x)); };
      const bool is_long =
          cells * dtype.size() > cpu::kMaxUnrolledChunks * cpu::kernels().vector_bytes;
      EXPECT_EQ(check_chain(dtype, {3300 / cells, cells}, both_signs).has(cpu::kConvert), is_long);
    }
  }
}

TEST(KernelFamily, WeavesTakeLongPeriodsOfShortRows) {
  for (const PadMode mode : {PadMode::kEdge, PadMode::kReflect, PadMode::kWrap}) {
    const auto border = [&](const auto& x) {
      return pad(x, {{0, 0}, {1, 1}, {1, 1}, {1, 1}}, mode);
    };
    const Kernels kernels = check_chain(DType::kUInt8, {523, 3, 3, 3}, border);
    EXPECT_EQ(kernels.has(cpu::kWeave), has_lookup()) << kernels.description;
  }
  // Each input gives a period fewer bytes than a window loads.
  const auto join = [](auto inputs) {
    inputs[1] = neg(inputs[1]);
    inputs[2] = flip(inputs[2], {0});
    return pad(concat(inputs, 1, dtype_of(inputs[0])), {{0, 0}, {1, 2}}, PadMode::kConstant);
  };
  int woven = 0;
  for (const std::int64_t width : {3, 5, 7, 11, 37}) {
    for (const std::int64_t rows : {203, 997}) {
      woven += check_chain(DType::kInt8, {rows, width}, 13, join).has(cpu::kWeave);
    }
  }
  EXPECT_EQ(woven > 0, has_wide_vectors());
}

TEST(KernelFamily, ConstantBordersAreOneFill) {
  const auto border = [](const auto& x) {
    return pad(x, {{0, 0}, {3, 3}, {3, 3}}, PadMode::kConstant);
  };
  check_chain(DType::kFloat32, {7, 10, 10}, border);
  const Value x(Layout(DType::kFloat32, {7, 10, 10}));
  EXPECT_EQ(schedule_of(Plan({x}, {border(x)})).moves.size(), 2U);
}

TEST(KernelFamily, AShuffleWritesNarrowConstantBordersItself) {
  const auto border = [](const auto& x) { return pad(x, {{0, 0}, {2, 2}}, PadMode::kConstant); };
  EXPECT_EQ(check_chain(DType::kInt16, {1000, 1}, border).has(cpu::kFill), !has_wide_vectors());
}

TEST(KernelFamily, StripsOfANarrowMatrixTakeWholeRows) {
  const Value x(Layout(DType::kFloat64, {2000, 7}));
  const cpu::Schedule schedule = schedule_of(Plan({x}, {transpose(x, {1, 0})}));
  ASSERT_EQ(families_of(schedule), cpu::kTranspose);
  const auto& table = *static_cast<const cpu::TransposeTable*>(schedule.moves[0].parameters);
  EXPECT_FALSE(table.cuts_along);
  EXPECT_GT(table.squares_per_strip, 8);
}

TEST(KernelFamily, PackedFloat4MovesAsPairs) {
  for (const Ints& shape : {Ints{70, 96}, Ints{71, 96}, Ints{70, 97}, Ints{301, 263}}) {
    const auto swap = [](const auto& x) { return transpose(x, {1, 0}); };
    const auto mirror = [](const auto& x) { return neg(flip(x, {1})); };
    const auto halve = [](const auto& x) { return slice(x, {Range{1, {}, 2}}, {1}); };
    const Kernels transposed = check_chain(DType::kFloat4Packed, shape, swap);
    EXPECT_TRUE(transposed.has(cpu::kNibblePairs) && transposed.has(cpu::kTranspose));
    EXPECT_EQ(transposed.has(cpu::kNibbles), shape[0] % 2 != 0);
    EXPECT_TRUE(check_chain(DType::kFloat4Packed, shape, mirror).has(cpu::kNibblePairs));
    EXPECT_TRUE(check_chain(DType::kFloat4Packed, shape, halve).has(cpu::kNibblePairs));
  }
}

TEST(KernelFamily, SplitsThatShareSourceLines) {
  check_chain(DType::kFloat32, {12001, 4}, [](const auto& x) { return split_at(x, {1, 2, 3}, 1); });
  check_chain(DType::kUInt8, {401, 300}, [](const auto& x) { return split_at(x, {100, 200}, 1); });
}

TEST(KernelFamily, MasksInPlace) {
  const auto flip_sign_of_first = [](const auto& x) {
    return concat({neg(slice(x, {Range{0, 1}}, {1})), slice(x, {Range{1, {}}}, {1})}, 1,
                  dtype_of(x));
  };
  for (const std::int64_t cells : {2, 3, 5, 7, 23, 51}) {
    const Tensor x = random_cells(cells % 4 == 3 ? DType::kInt16 : DType::kFloat16, {1003, cells});
    const GuardedTensor memory(x);
    const Value placeholder(memory.view.layout);
    Plan({placeholder}, {flip_sign_of_first(placeholder)}).run({memory.view}, {memory.view});
    EXPECT_EQ(difference(flip_sign_of_first(x), read(memory.view)), "") << cells;
  }
}

}  // namespace
}  // namespace restride::test

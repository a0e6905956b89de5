#include "helpers.h"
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
  for (std::byte& byte : tensor.bytes) byte = static_cast<std::byte>(random.bits());
  return tensor;
}

/// Checks `chain` on `count` inputs, next to the guard page at either end, and returns its plan.
template <class Chain>
std::string check_chain(DType dtype, const Ints& shape, int count, Chain chain) {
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
  for (const bool at_end : {false, true}) {
    for (Operand& input : test_case.inputs) input.placement = {at_end};
    for (Operand& output : test_case.outputs) output.placement = {at_end, at_end ? 0 : 3};
    EXPECT_EQ(check(test_case, runner_of(plan)), "") << to_string(layout) << "\n"
                                                     << plan.describe();
  }
  return plan.describe();
}

template <class Chain>
std::string check_chain(DType dtype, const Ints& shape, Chain chain) {
  return check_chain(dtype, shape, 1, [&](const auto& inputs) { return chain(inputs[0]); });
}

bool uses(const std::string& plan, const char* family) {
  return plan.find(family) != std::string::npos;
}

/// Whether the plan shuffles, on an ISA that can.
bool shuffles(const std::string& plan) {
  return uses(plan, "shuffle") == (info().isa != "portable");
}

TEST(KernelFamily, RowsOfEveryLength) {
  for (std::int64_t cells = 1; cells < 300; ++cells) {
    const auto crop = [&](const auto& x) { return slice(x, {Range{1, cells + 1}}, {1}); };
    EXPECT_TRUE(uses(check_chain(DType::kUInt8, {5, cells + 70}, crop), "rows"));
    check_chain(DType::kFloat16, {5, cells + 70}, [&](const auto& x) { return neg(crop(x)); });
  }
}

TEST(KernelFamily, FillsOfEveryLength) {
  for (const DType dtype : kWidths) {
    for (std::int64_t width = 2; width < 70; width += 1 + width / 8) {
      const auto widen = [&](const auto& x) {
        return pad(x, {{0, 0}, {width, 0}}, PadMode::kEdge);
      };
      EXPECT_TRUE(uses(check_chain(dtype, {3, 200}, widen), "fill"));
    }
  }
  EXPECT_TRUE(
      uses(check_chain(DType::kUInt8, {2, 1, 11}, [](const auto& x) { return repeat(x, 300, 1); }),
           "fill"));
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
  EXPECT_TRUE(shuffles(check_chain(DType::kUInt8, {1001, 1}, 3, join)));
  EXPECT_TRUE(uses(check_chain(DType::kUInt8, {301, 1}, 200, join), "transpose"));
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
  EXPECT_TRUE(shuffles(check_chain(DType::kUInt8, {1001, 4},
                                   [](const auto& x) { return slice(x, {Range{0, 3}}, {1}); })));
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
    const std::string plan = check_chain(dtype, {70000 / 67 / dtype.size(), 67}, swap);
    // A cell that fills a vector is just a row.
    EXPECT_TRUE(uses(plan, "transpose") || dtype.size() == 16);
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
  EXPECT_TRUE(shuffles(check_chain(DType::kUInt8, {1001, 1}, 13, join)));
  EXPECT_TRUE(uses(check_chain(DType::kUInt8, {1, 8001, 3}, swap), "transpose") ||
              info().isa == "portable");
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
  for (const DType dtype : {DType::kUInt8, DType::kUInt16, DType::kInt8}) {
    for (const std::int64_t channels : {2, 3, 4, 9}) {
      const auto load = [](const auto& x) {
        return astype(transpose(flip(x, {1}), {2, 0, 1}), DType::kFloat32);
      };
      EXPECT_TRUE(uses(check_chain(dtype, {5, 203, channels}, load), "convert"));
    }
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
  for (const std::int64_t cells : {2, 3, 5, 7, 23}) {
    const Tensor x = random_cells(DType::kFloat16, {1003, cells});
    const GuardedTensor memory(x);
    const Value placeholder(memory.view.layout);
    Plan({placeholder}, {flip_sign_of_first(placeholder)}).run({memory.view}, {memory.view});
    EXPECT_EQ(difference(flip_sign_of_first(x), read(memory.view)), "") << cells;
  }
}

}  // namespace
}  // namespace restride::test

#include <cmath>
#include <complex>
#include <functional>
#include <numeric>

#include "api/front_end.h"
#include "helpers.h"
#include "support/random_case.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using front_end::Derivative;
using Doubles = std::vector<double>;
using Complexes = std::vector<std::complex<double>>;

Tensor doubles(const Doubles& cells, DType dtype = DType::kFloat64, const Ints& shape = {}) {
  return reference::astype(tensor_of(DType::kFloat64, cells, shape), dtype);
}

Doubles to_doubles(const Tensor& tensor) {
  return cells_of<double>(reference::astype(tensor, DType::kFloat64));
}

Operand dense_operand(const Tensor& tensor) {
  const Layout layout(tensor.dtype, to_dims(tensor.shape));
  return {Value(layout), layout, {}, tensor};
}

std::vector<Tensor> run_plan(const Plan& plan, const std::vector<Operand>& inputs) {
  std::vector<GuardedTensor> memory;
  std::vector<View> input_views;
  for (const Operand& input : inputs) {
    write(input.tensor, memory.emplace_back(input.layout, input.placement).view);
    input_views.emplace_back(memory.back().view);
  }
  std::vector<MutableView> output_views;
  output_views.reserve(plan.output_count());
  for (std::size_t i = 0; i < plan.output_count(); ++i) {
    output_views.push_back(memory.emplace_back(plan.output_layout(i)).view);
  }
  runner_of(plan)(input_views, output_views);
  std::vector<Tensor> outputs;
  outputs.reserve(output_views.size());
  for (const MutableView& view : output_views) outputs.push_back(read(view));
  return outputs;
}

std::vector<Operand> with_saved(std::vector<Operand> operands, const Derivative& derivative,
                                const std::vector<Operand>& inputs) {
  for (const std::size_t saved : derivative.saved()) operands.push_back(inputs[saved]);
  return operands;
}

/// The gradient of each variable of a chain from `x` to one output.
struct Gradients {
  Gradients(const Tensor& x, const std::function<Value(const Value&)>& chain, Tensor gradient) {
    const Operand input = dense_operand(x);
    const Value output = chain(input.value);
    const Derivative derivative("test", {input.value}, {output}, {0});
    const Operand seed =
        dense_operand(reference::reshape(std::move(gradient), to_ints(output.shape())));
    const Plan plan = derivative.backward({seed.layout});
    tensors = run_plan(plan, with_saved({seed}, derivative, {input}));
    passes = plan.passes();
    sums = plan.describe().find(" add") != std::string::npos;
  }

  std::vector<Tensor> tensors;
  int passes;
  bool sums;
};

Value rotate_half(const Value& x) {
  const std::vector<Value> halves = split(x, 2, -1);
  return concat({neg(halves[1]), halves[0]}, -1);
}

TEST(Derivative, OfAPermutationIsACopyThatKeepsNegativeZero) {
  const Gradients found(doubles({0, 0, 0, 0}), rotate_half, doubles({1, 0, -0.0, 4}));
  EXPECT_EQ(difference(doubles({-0.0, 4, -1, -0.0}), found.tensors[0]), "");
  EXPECT_FALSE(found.sums);
}

TEST(Derivative, OfASliceIsACopyWithZerosInTheGaps) {
  const auto chain = [](const Value& x) { return slice(x, {{1, 3}, {0, 5, 3}}); };
  const Gradients found(Tensor(DType::kFloat64, {3, 5}), chain, doubles({1, 2, 3, 4}));
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{0, 0, 0, 0, 0, 1, 0, 0, 2, 0, 3, 0, 0, 4, 0}));
  EXPECT_FALSE(found.sums);
}

TEST(Derivative, OfSwinWindowsIsOneCopy) {
  const auto chain = [](const Value& x) {
    return transpose(reshape(roll(x, {-3, -3}, {1, 2}), {2, 4, 7, 4, 7, 3}), {0, 1, 3, 2, 4, 5});
  };
  const Tensor x = reference::astype(iota({2, 28, 28, 3}), DType::kFloat32);
  const Gradients found(x, chain, evaluate(x, chain));
  EXPECT_EQ(difference(x, found.tensors[0]), "");
  EXPECT_FALSE(found.sums);
  EXPECT_EQ(found.passes, 1);
}

TEST(Derivative, OfAReflectPadSumsInOnePass) {
  const auto chain = [](const Value& x) { return pad(x, {{2, 1}}, PadMode::kReflect); };
  const Gradients found(doubles({0, 0, 0}), chain, doubles({1, 2, 4, 8, 16, 32}));
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{4, 2 + 8 + 32, 1 + 16}));
  EXPECT_EQ(found.passes, 1);
}

TEST(Derivative, AddsAPieceThatOverlapsItself) {
  const auto chain = [](const Value& x) {
    const Value rows = reshape(slice(x, {{0, 4}}), {2, 2});
    return concat({rows, reshape(slice(x, {{2, 6}}), {2, 2})}, 1);
  };
  const Gradients found(doubles(Doubles(6)), chain, doubles({1, 2, 4, 8, 16, 32, 64, 128}));
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{1, 2, 4 + 16, 8 + 32, 64, 128}));
}

TEST(Derivative, RoundsALongSumOnce) {
  const auto sum_of_ones = [](DType dtype, std::int64_t count) {
    const auto chain = [&](const Value& x) { return tile(x, {count}); };
    return to_doubles(
        Gradients(doubles({0}, dtype), chain, doubles(Doubles(count, 1), dtype)).tensors[0]);
  };
  EXPECT_EQ(sum_of_ones(DType::kBFloat16, 1000), Doubles{1000});
  EXPECT_EQ(sum_of_ones(DType::kFloat16, 3000), Doubles{3000});
}

TEST(Derivative, SharesOutAVeryLongSum) {
  constexpr std::int64_t kRows = 100'003;
  const auto chain = [](const Value& x) { return broadcast_to(neg(abs(x)), {kRows, 3}); };
  Doubles seed(3 * kRows);
  std::iota(seed.begin(), seed.end(), 0);
  const Gradients found(doubles({-1, 1, -1}), chain, tensor_of(DType::kFloat64, seed));
  constexpr double kFirst = 3.0 * kRows * (kRows - 1) / 2;
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{kFirst, -kFirst - kRows, kFirst + 2 * kRows}));
  EXPECT_EQ(found.passes, 2);
}

TEST(Derivative, OfAbsIsTheGradientTimesTheSign) {
  const Gradients found(
      doubles({-2, 3, 0, -0.0, NAN, 5}), [](const Value& x) { return abs(x); },
      doubles({1, 2, 3, -4, 5, -0.0}));
  EXPECT_EQ(difference(doubles({-1, 2, 0, -0.0, 0, -0.0}), found.tensors[0]), "");
  EXPECT_EQ(found.passes, 1);
}

TEST(Derivative, OfAbsSeesWhatACastRoundedToZero) {
  const auto chain = [](const Value& x) { return abs(astype(x, DType::kFloat16)); };
  const Gradients found(doubles({-1e-20, -1}), chain, doubles({3, 3}, DType::kFloat16));
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{0, -3}));
}

TEST(Derivative, GivesEachAbsItsOwnSigns) {
  const auto chain = [](const Value& x) {
    const Value exact = abs(x);
    const Value rounded = abs(astype(x, DType::kFloat16));
    return concat({exact, exact, rounded, x, rounded, exact}, 0, x.dtype());
  };
  const Gradients found(doubles({-1e-30, -2}), chain,
                        doubles({1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32}));
  EXPECT_EQ(to_doubles(found.tensors[0]), (Doubles{8 - 1 - 2 - 32, 8 - 1 - 2 - 4 - 16 - 32}));
}

TEST(Derivative, RoundsThroughTheTypesOfTheChain) {
  const auto chain = [](const Value& x) { return astype(astype(x, DType::kFloat16), x.dtype()); };
  EXPECT_EQ(to_doubles(Gradients(doubles({0}), chain, doubles({2049})).tensors[0]), Doubles{2048});
}

TEST(Derivative, EndsAtAnIntegerType) {
  const auto chain = [](const Value& x) { return astype(astype(x, DType::kInt32), x.dtype()); };
  EXPECT_EQ(to_doubles(Gradients(doubles({7}), chain, doubles({5})).tensors[0]), Doubles{0});
}

TEST(Derivative, GivesTheAbsOfAComplexInputAVariableOfItsOwn) {
  const auto chain = [](const Value& z) {
    // The roll makes the slice go through the workspace.
    const Value starts = astype(slice(z, {{0, 1}}), DType::kInt8);
    const Value window = dynamic_slice(roll(z, {1}, {0}), starts, {2});
    return concat({neg(abs(window)), z}, 0, z.dtype());
  };
  const Gradients found(tensor_of(DType::kComplex128, Complexes{1, {3, 4}, 5}), chain,
                        tensor_of(DType::kComplex128, Complexes{{1, 9}, {2, 9}, 3, {0, 4}, 5}));
  ASSERT_EQ(found.tensors.size(), 2);
  EXPECT_EQ(cells_of<std::complex<double>>(found.tensors[0]), (Complexes{3, {0, 4}, 5}));
  EXPECT_EQ(cells_of<double>(found.tensors[1]), (Doubles{-1, -2, 0}));
}

TEST(Derivative, RefusesWhatHasNoGradient) {
  const auto derive = [](const Layout& layout, const Layout& gradient) {
    const Value x(layout);
    return error_of([&] { Derivative("neg", {x}, {neg(x)}, {0}).backward({gradient}); });
  };
  const Layout floats(DType::kFloat32, {3});
  EXPECT_EQ(derive({DType::kInt8, {3}}, floats),
            "type neg: input 0 has dtype int8, which has no gradient");
  EXPECT_TRUE(derive({DType::kFloat32, {3}, {0}}, floats).starts_with("value neg: input 0 is"));
  EXPECT_TRUE(derive(floats, {DType::kFloat32, {4}}).starts_with("value neg: the gradient of"));
}

TEST(Derivative, DenseLikeKeepsTheOrderOfAxes) {
  EXPECT_EQ(dense_like({DType::kInt8, {2, 3, 4}, {-2, 0, 10}}).strides, (Dims{1, 2, 6}));
}

/// Whole numbers from `low` to `high`, as the layout holds them: cells that overlap are equal.
Operand random_operand(Random& random, const Layout& layout, std::int64_t low, std::int64_t high) {
  Doubles parts(2 * product(to_ints(layout.shape)));
  for (double& part : parts) part = static_cast<double>(random.between(low, high));
  Tensor tensor(DType::kComplex128, to_ints(layout.shape));
  if (!parts.empty()) std::memcpy(tensor.cell(0), parts.data(), tensor.bytes.size());
  const GuardedTensor memory(layout);
  write(reference::astype(tensor, layout.dtype), memory.view);
  return {Value(layout), layout, {random.percent(50), random.between(0, 3)}, read(memory.view)};
}

/// The real and imaginary parts of all cells.
Doubles parts_of(const Tensor& tensor) {
  return cells_of<double>(reference::astype(tensor, DType::kComplex128));
}

double dot(const Tensor& a, const Tensor& b) {
  const Doubles parts = parts_of(a);
  return std::inner_product(parts.begin(), parts.end(), parts_of(b).begin(), 0.0);
}

/// Checks both plans of a random chain against its own forward plan, which the other tests check.
/// Small whole numbers make all of it exact: the chain is linear within 2 of an input of 8 or -8,
/// so a difference gives the tangent, and <gradient, tangent> is the same on both sides of the
/// chain.
void check_random_chain(std::uint64_t seed, const CaseOptions& options) {
  Case chain = random_case(seed, options);
  SCOPED_TRACE(chain.description);
  Random random(seed);
  std::vector<std::size_t> wanted;
  std::vector<Operand> tangents;
  std::vector<Operand> moved;
  for (std::size_t i = 0; i < chain.inputs.size(); ++i) {
    Operand& input = chain.inputs[i];
    moved.push_back(input);
    if (is_integer(input.layout.dtype) || random.percent(20)) continue;
    wanted.push_back(i);
    tangents.push_back(random_operand(random, input.layout, -2, 2));
    Doubles parts = parts_of(tangents.back().tensor);
    Doubles origin(parts.size());
    for (std::size_t k = 0; k < parts.size(); ++k) parts[k] += origin[k] = random.pick({-8, 8});
    for (auto [operand, values] : {std::pair(&input, &origin), std::pair(&moved.back(), &parts)}) {
      Tensor tensor(DType::kComplex128, input.tensor.shape);
      if (!parts.empty()) std::memcpy(tensor.cell(0), values->data(), tensor.bytes.size());
      operand->tensor = reference::astype(tensor, input.layout.dtype);
    }
  }
  const Derivative derivative("test", values_of(chain.inputs), values_of(chain.outputs), wanted);
  const Plan plan = make_plan(chain);
  const std::vector<Tensor> before = run_plan(plan, chain.inputs);
  const std::vector<Tensor> after = run_plan(plan, moved);
  const std::vector<Tensor> changes =
      run_plan(derivative.forward(), with_saved(tangents, derivative, chain.inputs));

  std::vector<std::optional<Layout>> layouts;
  std::vector<Operand> seeds;
  double at_outputs = 0;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    Doubles expected = parts_of(after[i]);
    const Doubles origin = parts_of(before[i]);
    for (std::size_t k = 0; k < origin.size(); ++k) {
      // Constants may be infinite or NaN.
      expected[k] = std::isfinite(origin[k]) ? expected[k] - origin[k] : 0;
    }
    ASSERT_EQ(parts_of(changes[i]), expected) << "the tangent of output " << i;
    layouts.emplace_back();
    if (random.percent(10)) continue;
    // Cells that overlap in part would not hold whole numbers.
    const StrideOptions strides = {.misaligned = seed % 2 == 0, .overlapping = seed % 2 != 0};
    const Layout layout = random_layout(random, changes[i].dtype, changes[i].shape, strides);
    layouts.back() = layout;
    seeds.push_back(random_operand(random, layout, -1, 1));
    at_outputs += dot(seeds.back().tensor, changes[i]);
  }

  const Plan backward = derivative.backward(layouts);
  const std::vector<Tensor> gradients =
      run_plan(backward, with_saved(seeds, derivative, chain.inputs));
  double at_inputs = 0;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Doubles parts = parts_of(gradients[i]);
    const auto may_round = [&](double part) {
      return std::abs(part) >= 256 && gradients[i].dtype.size() == 2;
    };
    if (std::any_of(parts.begin(), parts.end(), may_round)) return;
    at_inputs += dot(gradients[i], tangents[i].tensor);
  }
  EXPECT_EQ(at_inputs, at_outputs) << backward.describe();
}

CaseOptions options_for(std::vector<DType> dtypes, const std::vector<Operator>& excluded) {
  StrideOptions strides = kDense;
  strides.permuted = true;
  return {.dtypes = std::move(dtypes),
          .operators = all_operators(excluded),
          .max_inputs = 20,
          .max_bytes = 128 << 10,
          .input_strides = strides};
}

TEST(KernelDerivative, RandomRealChains) {
  const CaseOptions options =
      options_for({DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}, {});
  for (const std::uint64_t seed : seeds(100)) check_random_chain(seed, options);
}

TEST(KernelDerivative, RandomComplexChains) {
  const CaseOptions options =
      options_for({DType::kFloat32, DType::kComplex64, DType::kComplex128}, {Operator::kAbs});
  for (const std::uint64_t seed : seeds(40)) check_random_chain(seed, options);
}

TEST(KernelDerivative, SumsTakeEveryCodeOfTheSmallFloats) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat8E4M3Fn}) {
    const std::int64_t codes = std::int64_t{1} << 8 * dtype.size();
    Tensor terms =
        reference::astype(iota({codes}), dtype.size() == 2 ? DType::kInt16 : DType::kInt8);
    terms.dtype = dtype;
    const Tensor zeros = reference::neg(Tensor(dtype, {codes}));
    const auto twice = [](const Value& x) { return concat({x, flip(x, {0})}); };
    const Gradients found(zeros, twice, reference::concat({terms, zeros}, 0, dtype));
    EXPECT_TRUE(found.sums);
    const Tensor expected = reference::astype(reference::astype(terms, DType::kFloat32), dtype);
    EXPECT_EQ(difference(expected, found.tensors[0]), "") << dtype.name();
  }
}

TEST(KernelDerivative, RepeatsAreAddedInOrderWhateverTheLayout) {
  constexpr std::int64_t kCells = 37;
  constexpr std::int64_t kTimes = 50;
  Random random(2);
  std::vector<float> terms(kCells * kTimes);
  std::vector<float> sums(kCells);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    terms[i] = static_cast<float>(random.between(-999, 999)) / 7;
    sums[i % kCells] += terms[i];
  }
  const Tensor x(DType::kFloat32, {kCells});
  const Tensor rows = tensor_of(DType::kFloat32, terms, {kTimes, kCells});
  const Gradients tiled(x, [](const Value& v) { return tile(v, {kTimes}); }, rows);
  const Gradients repeated(
      x, [](const Value& v) { return repeat(v, kTimes, 0); }, reference::transpose(rows, {1, 0}));
  EXPECT_EQ(cells_of<float>(tiled.tensors[0]), sums);
  EXPECT_EQ(cells_of<float>(repeated.tensors[0]), sums);
}

TEST(KernelDerivative, SumsHaveTheSameBitsOnAnyNumberOfThreads) {
  const auto chain = [](const Value& x) { return pad(x, {{5, 70}}, PadMode::kWrap); };
  Random random(1);
  Doubles cells(std::size_t{375} * 375);
  for (double& cell : cells) cell = static_cast<double>(random.between(-999, 999)) / 7;
  const Tensor seed = doubles(cells, DType::kFloat32);
  const auto gradient_on = [&](int threads) {
    const ThreadCount count(threads);
    return Gradients(Tensor(DType::kFloat32, {300, 300}), chain, seed).tensors[0];
  };
  EXPECT_EQ(difference(gradient_on(1), gradient_on(3)), "");
}

}  // namespace
}  // namespace restride::test

#include <sys/mman.h>

#include "api/front_end.h"
#include "api/plan_state.h"
#include "cuda/cases.h"
#include "cuda/emulator.h"
#include "helpers.h"
#include "support/random_tensor.h"
#include "support/reference.h"

// AddressSanitizer's. g++ has no header for it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*,
                                                                  std::size_t),
                                                         void (*)(const volatile void*));

namespace restride::test {
namespace {

using enum DType::Kind;

const plan::Program& program_of(const Plan& plan) { return detail::PlanState::of(plan).program; }

/// Checks the plan against the CPU in both orders, and returns the launches of one run.
int launches_of(const Plan& plan, const std::vector<Operand>& inputs, Slack slack = Slack::kNone) {
  const Case test_case = case_of(plan, inputs, slack);
  Emulator emulator;
  for (const bool backwards : {false, true}) {
    emulator = {.backwards = backwards};
    EXPECT_EQ(check(test_case, emulator.runner_of(plan)), "") << test_case.description;
  }
  return emulator.launches;
}

template <class LayoutOf>
int launches_of_concat(int count, std::int64_t axis, LayoutOf layout_of) {
  std::vector<Operand> inputs;
  inputs.reserve(count);
  for (int i = 0; i < count; ++i) inputs.push_back(random_input(layout_of(i), i));
  return launches_of(Plan(values_of(inputs), {concat(values_of(inputs), axis)}), inputs);
}

TEST(Launches, OneTakes2048Inputs) {
  EXPECT_EQ(launches_of_concat(2048, 0, [](int i) { return Layout(kFloat16, {1 + i % 7}); }), 1);
  EXPECT_EQ(launches_of_concat(2048, 1, [](int i) { return Layout(kInt32, {5, 1 + i % 3}); }), 1);
  EXPECT_EQ(launches_of_concat(2048, 0, [](int) { return Layout(kInt8, {3, 4}, {1, 3}); }), 1);
}

TEST(Launches, MoreInputsTakeMore) {
  EXPECT_EQ(launches_of_concat(5000, 0, [](int) { return Layout(kUInt8, {3}); }), 2);
  EXPECT_GT(launches_of_concat(400, 0, [](int i) { return Layout(kUInt8, {3}, {1 + i}); }), 1);
}

TEST(Launches, EveryBlockFindsItsJobAmongMany) {
  // With a stride of its own, each input needs a job.
  for (const int count : {31, 32, 33, 64, 65}) {
    EXPECT_EQ(launches_of_concat(count, 0, [](int i) { return Layout(kInt32, {3}, {4 + 4 * i}); }),
              1);
  }
}

TEST(Launches, EachPassTakesOne) {
  const Operand x = random_input({kFloat32, {40, 30}});
  const Operand starts = random_input({kInt8, {2}});
  const Plan plan({x.value, starts.value},
                  {dynamic_slice(roll(x.value, {3}, {1}), starts.value, {20, 20})});
  ASSERT_EQ(plan.passes(), 2);
  EXPECT_EQ(launches_of(plan, {x, starts}), 2);
}

TEST(Launches, AFailureIsReported) {
  const Value x({kFloat32, {4}});
  const Plan plan({x}, {neg(x)});
  const auto refuse = [](const cuda::Launch&) { return "no such stream"; };
  const auto executable = cuda::prepare("neg", program_of(plan), {3, refuse});
  const std::uintptr_t null = 0;
  const plan::Pointers nowhere(&null);
  EXPECT_EQ(error_of([&] { executable->run({nowhere, nowhere}); }),
            "device neg: cannot launch on cuda:3: no such stream");
}

TEST(Launches, ARunAllocatesNothing) {
  static int allocations = 0;
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});
  const Value x({kFloat32, {3, 4, 5, 6, 7}});
  const Plan plan({x}, {pad(x, {{1, 2}}, PadMode::kReflect)});
  int launches = 0;
  const auto count = [&](const cuda::Launch&) {
    ++launches;
    return nullptr;
  };
  const auto executable = cuda::prepare("pad", program_of(plan), {0, count});
  const int before = allocations;
  const std::uintptr_t null = 0;
  for (const bool in_place : {false, true}) {
    executable->run({plan::Pointers(&null), plan::Pointers(&null), nullptr, nullptr, in_place});
  }
  EXPECT_EQ(allocations, before);
  EXPECT_GT(before, 0);
  EXPECT_GE(launches, 2);
}

TEST(Launches, TheColumnsOfASplitTakeTheirBlocksInTurn) {
  const Operand x = random_input({kFloat32, {9000, 3}});
  const Plan plan({x.value}, split(x.value, 3, 1));
  EXPECT_EQ(launches_of(plan, {x}), 1);

  Emulator emulator = {.sample = [](std::uint32_t block, std::uint32_t) { return block < 3; }};
  const Case expected = case_of(plan, {x});
  check(expected, [&](Span<View> inputs, Span<MutableView> outputs) {
    emulator.runner_of(plan)(inputs, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(std::memcmp(outputs[i].data, expected.outputs[i].tensor.cell(0), 64), 0);
    }
  });
}

/// The backward plan of a chain from one input to one output.
Plan backward_of(const Value& x, const Value& y) {
  return front_end::Derivative("grad", {x}, {y}, {0}).backward({Layout(y.dtype(), y.shape())});
}

/// Windows of different lengths, so that no two of them can be one addend.
Plan backward_of_windows(std::int64_t count, std::int64_t spacing) {
  const Value x({kFloat32, {count * (spacing + 1) + 9}});
  std::vector<Value> windows;
  windows.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    windows.push_back(slice(x, {{i * spacing, i * spacing + 2 + (spacing == 0 ? i : i % 7)}}));
  }
  return backward_of(x, concat(windows));
}

TEST(Sums, ManyAddendsAreSharedOutByWhereTheyLand) {
  const Plan plan = backward_of_windows(1500, 1);
  EXPECT_GT(launches_of(plan, {random_input(program_of(plan).inputs[0])}, Slack::kAnyNan),
            plan.passes());
}

TEST(Limits, WhatNoLaunchCanHoldIsRefused) {
  const auto refusal = [](const Plan& plan) {
    return error_of([&] { cuda::prepare("op", program_of(plan), {}); });
  };
  const Value huge({kUInt8, {std::int64_t{1} << 50}});
  EXPECT_EQ(refusal(Plan({huge}, {neg(huge)})),
            "value op: a result of 1125899906842624 cells needs 68719476736 blocks, but CUDA "
            "allows 2147483647");

  const Value far({kFloat32, {std::int64_t{1} << 44}});
  EXPECT_EQ(refusal(backward_of(far, pad(far, {{1, 1}}, PadMode::kWrap))),
            "value op: a term of a gradient of 17592186044416 cells spans terabytes, which is more "
            "than CUDA can sum");

  const Value wide({DType::opaque(40000), {1}});
  Scalar::Bytes cell(40000);
  cell[5] = std::byte{1};
  EXPECT_EQ(refusal(Plan({wide}, {pad(wide, {{1, 0}}, PadMode::kConstant,
                                      {{Scalar::from_bytes(cell.data(), cell.size())}})})),
            "value op: a constant cell has 40000 bytes, but on CUDA it must fit in the 32704 bytes "
            "of a launch");

  EXPECT_TRUE(refusal(backward_of_windows(600, 0)).starts_with("value op: a cell of the gradient"));
}

/// Runs a chain with its input and its output that far from a page boundary.
template <class Chain, class Reference>
void expect_at(std::int64_t src_offset, std::int64_t dst_offset, const Layout& layout, Chain chain,
               Reference reference) {
  Operand x = random_input(layout);
  x.placement.margin_bytes = src_offset;
  const Value y = chain(x.value);
  const Case test_case = {
      {x}, {{y, Layout(y.dtype(), y.shape()), {false, dst_offset}, reference(x.tensor)}}, {}, ""};
  EXPECT_EQ(check(test_case, Emulator().runner_of(make_plan(test_case))), "")
      << to_string(layout) << " from +" << src_offset << " to +" << dst_offset;
}

TEST(Rows, EveryAlignmentOfBothSides) {
  const auto same = [](const auto& x) { return x; };
  for (int src = 0; src < 16; ++src) {
    for (int dst = 0; dst < 16; ++dst) {
      expect_at(
          src, dst, {kInt8, {600 + src * dst}}, [](const Value& x) { return neg(x); },
          reference::neg);
      expect_at(src, dst, {kUInt8, {9, 64 + dst}, {-101, 1}}, same, same);
      expect_at(src, dst, {kUInt8, {300, 2 + dst}, {19 + src, 1}}, same, same);
      expect_at(
          src, dst, {src % 2 == 0 ? kInt16 : kInt8, {35 + src, 33 + dst}},
          [](const Value& x) { return transpose(x, {1, 0}); },
          [](const Tensor& x) { return reference::transpose(x, {1, 0}); });
    }
  }
}

// These have more slots than a divisor that the kernel makes can hold.
TEST(Rows, LongOnesEndInsideAPortion) {
  const auto same = [](const auto& x) { return x; };
  expect_at(3, 0, {kUInt8, {2, 600'001}, {600'007, 1}}, same, same);
  const auto twice = [](const Value& x) { return stack({x, x}, 2); };
  expect_at(1, 0, {kUInt8, {2, 140'001}, {140'007, 1}}, twice,
            [](const Tensor& x) { return reference::stack({x, x}, 2, kUInt8); });
}

TEST(InPlace, APadWritesOnlyTheGhostCells) {
  Random random(0);
  const Tensor interior = random_tensor(random, kFloat32, {200, 300});
  const GuardedTensor whole(Layout(kFloat32, {202, 302}));
  const MutableView inner(static_cast<float*>(whole.view.data) + 303,
                          {kFloat32, {200, 300}, whole.view.layout.strides});
  write(interior, inner);
  const Value x(inner.layout);
  Emulator emulator;
  emulator.runner_of(Plan({x}, {pad(x, {{1, 1}}, PadMode::kWrap)}))({inner}, {whole.view});
  EXPECT_EQ(difference(reference::pad(interior, {{1, 1}}, PadMode::kWrap), read(whole.view)), "");
  EXPECT_EQ(emulator.stores.bytes, 4 * (202 * 302 - 200 * 300));
  EXPECT_EQ(emulator.launches, 1);
  EXPECT_LE(emulator.blocks, 8);
}

TEST(InPlace, NegWritesWhereItReads) {
  for (const DType dtype : {kFloat16, kInt8, kComplex128, kFloat4Packed}) {
    const Operand x = random_input({dtype, {33, 1001}});
    const GuardedTensor memory(x.tensor);
    Emulator().runner_of(Plan({x.value}, {neg(x.value)}))({memory.view}, {memory.view});
    EXPECT_EQ(difference(reference::neg(x.tensor), read(memory.view)), "");
  }
}

/// Zeros that take up memory only where they are written.
class SparseMemory {
 public:
  explicit SparseMemory(std::int64_t bytes)
      : bytes_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  SparseMemory(const SparseMemory&) = delete;
  SparseMemory& operator=(const SparseMemory&) = delete;
  ~SparseMemory() { munmap(data_, bytes_); }

  std::uint8_t* data() const { return static_cast<std::uint8_t*>(data_); }

 private:
  std::int64_t bytes_;
  void* data_;
};

TEST(LargeSizes, StridesPast32Bits) {
  const Layout far(DType::kInt16, {3, 5, 24}, {(std::int64_t{1} << 32) + 16, 48, 2});
  const SparseMemory input(extent_of(far).bytes);
  const SparseMemory output(extent_of(far).bytes);
  const Operand x = random_input({kInt16, far.shape});
  write(x.tensor, {input.data(), far});
  const Value value(far);
  const Plan plan({value}, {flip(neg(value), {0})}, {.output_layouts = {far}});
  Emulator().runner_of(plan)({View(input.data(), far)}, {MutableView(output.data(), far)});
  EXPECT_EQ(difference(reference::flip(reference::neg(x.tensor), {0}), read({output.data(), far})),
            "");
}

// Only the last blocks run, and so the test reads and writes only the last rows.
TEST(LargeSizes, CellsPast32Bits) {
  constexpr std::int64_t kRows = (std::int64_t{1} << 32) + 1001;
  const Layout layout(DType::kUInt8, {kRows, 2});
  const SparseMemory input(2 * kRows);
  const SparseMemory output(4 * kRows);
  const Operand tail = random_input({kUInt8, {100, 2}});
  write(tail.tensor, {input.data() + 2 * (kRows - 100), tail.layout});

  const Value x(layout);
  const auto last_rows = [&](const Value& y) {
    const Plan plan({x}, {y});
    Emulator{
        .sample = [](std::uint32_t block, std::uint32_t blocks) { return block + 2 >= blocks; }}
        .runner_of(plan)({View(input.data(), layout)},
                         {MutableView(output.data(), plan.output_layout())});
    const std::int64_t width = y.shape()[1];
    return read(View(output.data() + width * (kRows - 100), kUInt8, {100, width}));
  };
  EXPECT_EQ(difference(reference::neg(tail.tensor), last_rows(neg(x))), "");
  EXPECT_EQ(difference(reference::pad(tail.tensor, {{0, 0}, {1, 1}}, PadMode::kWrap),
                       last_rows(pad(x, {{0, 0}, {1, 1}}, PadMode::kWrap))),
            "");
  EXPECT_EQ(difference(reference::repeat(tail.tensor, 2, 1), last_rows(repeat(x, 2, 1))), "");
}

TEST(LargeSizes, TotalsPast32Bits) {
  constexpr std::int64_t kRows = (std::int64_t{1} << 28) + 1001;
  const auto gradient_of = [](std::int64_t rows) {
    const Value x({kFloat32, {rows, 5}});
    return backward_of(x, pad(x, {{0, 0}, {1, 1}}, PadMode::kWrap));
  };
  const Case tail = case_of(gradient_of(100), {random_input({kFloat32, {100, 7}})}, Slack::kAnyNan);
  const SparseMemory input(28 * kRows);
  const SparseMemory output(20 * kRows);
  write(tail.inputs[0].tensor, {input.data() + 28 * (kRows - 100), tail.inputs[0].layout});
  Emulator{.sample = [](std::uint32_t block, std::uint32_t blocks) { return block + 2 >= blocks; }}
      .runner_of(gradient_of(kRows))({View(input.data(), kFloat32, {kRows, 7})},
                                     {MutableView(output.data(), kFloat32, {kRows, 5})});
  EXPECT_EQ(difference(tail.outputs[0].tensor,
                       read(View(output.data() + 20 * (kRows - 100), tail.outputs[0].layout))),
            "");
}

// A quotient never falls as x rises, so it is enough to try both sides of each multiple.
TEST(Division, BySmallNumbersIsExactEvenWithAnInexactReciprocal) {
  using cuda::Divisor;
  int wrong = 0;
  for (std::uint32_t value = 1; value <= Divisor::kMaxSmall; ++value) {
    const float reciprocal = 1.0F / static_cast<float>(value);
    for (const float error : {-0x1p-22F, 0x1p-22F}) {
      const Divisor divisor = Divisor::of_reciprocal(value, reciprocal * (1 + error));
      for (std::uint32_t x = value; x < Divisor::kMaxSmallDividend + value; x += value) {
        const std::uint32_t below = std::min(x - 1, Divisor::kMaxSmallDividend);
        wrong += divisor.quotient(below) != below / value;
        wrong += x <= Divisor::kMaxSmallDividend && divisor.quotient(x) != x / value;
      }
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Division, IsExactUpTo2To31) {
  constexpr std::int64_t kTop = std::int64_t{1} << 31;
  Random random(0);
  int wrong = 0;
  for (int i = 0; i < 100'000; ++i) {
    const std::int64_t value = i < 32 ? std::int64_t{1} << i : random.log_between(1, kTop - 1);
    const std::int64_t multiple = kTop - kTop % value;
    for (const std::int64_t x : {value - 1, value, multiple - 1, multiple, kTop}) {
      wrong += cuda::Divisor::of(value).quotient(x) != x / value;
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Casts, AllHalfFloatsBothWays) {
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (const DType dtype : {kFloat16, kBFloat16}) {
    Operand x = random_input({dtype, {1 << 16}});
    x.tensor = tensor_of(dtype, bits);
    const DType other = dtype == kFloat16 ? kBFloat16 : kFloat16;
    launches_of(Plan({x.value}, {astype(x.value, kFloat32), neg(astype(x.value, other))}), {x});
  }
}

TEST(Build, ARunOnAMissingDeviceIsAnError) {
  const Value x({kFloat32, {4}});
  const Device device = {Device::kCuda, 1000};
  const std::string error = error_of([&] {
    float cells[8] = {};
    Plan({x}, {neg(x)}, {.device = device})
        .run({View(cells, {kFloat32, {4}}, device)},
             {MutableView(cells + 4, {kFloat32, {4}}, device)});
  });
  const std::vector<std::string> backends = info().backends;
  EXPECT_TRUE(error.starts_with(std::count(backends.begin(), backends.end(), "cuda") == 1
                                    ? "device plan: cannot launch on cuda:1000: "
                                    : "value plan: the device is cuda:1000, but this build"))
      << error;
}

}  // namespace
}  // namespace restride::test

// A libFuzzer target. The bytes spell a chain with any arguments at all, which the library must
// either refuse with an Error or plan. If the tensors are small, the plan also runs, with input and
// output anywhere in one arena, and must match the reference and leave the rest of the arena alone.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "api/front_end.h"
#include "support/case.h"
#include "support/random_arguments.h"
#include "support/random_case.h"
#include "support/reference.h"

namespace restride::test {
namespace {

constexpr std::int64_t kArenaBytes = 8192;
constexpr std::int64_t kMaxCells = 2048;
constexpr std::int64_t kMaxWorkspaceBytes = std::int64_t{1} << 20;
constexpr int kMaxOperators = 8;

/// Turns bytes into arguments. Most are small, so that random bytes get past the checks.
class Reader {
 public:
  Reader(const std::uint8_t* data, std::size_t size) : next_(data), end_(data + size) {}

  bool empty() const { return next_ == end_; }

  /// Below `limit`, which is at most 256.
  std::int64_t below(std::int64_t limit) { return empty() ? 0 : *next_++ % limit; }

  bool rarely() { return below(32) == 31; }

  /// Mostly from `low` to `high`, and rarely near a power of two or an end of int64.
  std::int64_t number(std::int64_t low, std::int64_t high) {
    if (!rarely()) return low + below(high - low + 1);
    const std::uint64_t power = std::uint64_t{1} << below(64);
    const std::uint64_t near = power + below(5) - 2;
    return static_cast<std::int64_t>(below(4) == 3 ? -near : near);
  }

  /// Mostly `count` of them.
  Ints numbers(std::int64_t count, std::int64_t low, std::int64_t high) {
    Ints result(rarely() ? below(kMaxRank + 3) : count);
    for (std::int64_t& item : result) item = number(low, high);
    return result;
  }

  DType dtype() {
    const auto kind = static_cast<DType::Kind>(below(DType::kOpaque + 1));
    return kind == DType::kOpaque ? DType::opaque(number(0, 20)) : DType(kind);
  }

  Layout layout(DType dtype, const Ints& shape) {
    Layout layout(dtype, to_dims(shape));
    if (below(2) == 0) return layout;
    for (std::int64_t& stride : layout.strides) {
      const std::int64_t kind = below(4);
      if (kind == 1) stride = -stride;
      if (kind == 2) stride *= 2;
      if (kind == 3) stride = number(-64, 64);
    }
    layout.odd_start = dtype == DType::kFloat4Packed ? below(2) == 1 : rarely();
    return layout;
  }

 private:
  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

/// Empty axes count as one cell, since the reference walks the others all the same.
bool is_small(const Value& value) {
  std::int64_t cells = 1;
  for (const std::int64_t extent : value.shape()) {
    cells *= std::clamp<std::int64_t>(extent, 1, kMaxCells + 1);
    if (cells > kMaxCells) return false;
  }
  return value.dtype().size() <= 64;
}

/// One operator: its result, and how the reference computes it from the operand.
struct Step {
  Value result;
  std::function<Tensor(const Tensor&)> reference;
};

Step read_pad(Reader& in, const Value& x) {
  auto mode = static_cast<PadMode>(in.below(5));
  // A plan holds its constant, and the fuzzer has no room for a cell of gigabytes.
  if (mode == PadMode::kConstant && x.dtype().size() > kMaxWorkspaceBytes) mode = PadMode::kEdge;
  std::vector<PadWidth> widths(in.below(4) == 0 ? 1 : x.shape().size());
  for (PadWidth& width : widths) {
    width.before = in.number(-2, 5);
    const bool cancels = in.rarely() && width.before != std::numeric_limits<std::int64_t>::min();
    width.after = cancels ? -width.before : in.number(-2, 5);
  }
  std::vector<PadValue> values;
  if (mode == PadMode::kConstant && is_castable(x.dtype()) && in.below(2) == 1) {
    values.push_back({in.number(0, 9), static_cast<double>(in.number(0, 9)) / 2});
  }
  return {pad(x, widths, mode, values),
          [=](const Tensor& t) { return reference::pad(t, widths, mode, values); }};
}

/// The starts are the operand's own first cells.
Step read_dynamic_slice(Reader& in, const Value& x) {
  const std::int64_t rank = std::ssize(x.shape());
  const Ints sizes = in.numbers(rank, 1, 3);
  const Value starts = slice(reshape(x, {-1}), {{0, rank}});
  return {dynamic_slice(x, starts, sizes), [=](const Tensor& t) {
            const Tensor flat = reference::reshape(t, {t.cells()});
            return reference::dynamic_slice(t, reference::slice(flat, {{0, rank}}), sizes);
          }};
}

/// The indices are the operand's own cells, cast to bool and on to integers, so they are 0 or 1.
Step read_take(Reader& in, const Value& x, std::int64_t axis) {
  const Range range = {0, in.number(0, 9)};
  const DType dtype = in.dtype();
  const Value indices = astype(astype(slice(reshape(x, {-1}), {range}), DType::kBool), dtype);
  return {take(tile(x, Ints(x.shape().size(), 2)), indices, axis), [=](const Tensor& t) {
            const Tensor first = reference::slice(reference::reshape(t, {t.cells()}), {range});
            return reference::take(reference::tile(t, Ints(t.rank(), 2)),
                                   reference::astype(reference::astype(first, DType::kBool), dtype),
                                   axis);
          }};
}

Step read_pad_stack(Reader& in, const Value& x, std::int64_t axis) {
  const Range range = {0, in.number(0, 4)};
  const Ints shape = in.below(2) == 0 ? Ints{} : in.numbers(std::ssize(x.shape()), 3, 7);
  const Value result = pad_stack({slice(x, {range}, {axis}), x}, shape);
  return {result, [=](const Tensor& t) {
            const Ints slot(result.shape().begin() + 1, result.shape().end());
            return reference::pad_stack({reference::slice(t, {range}, {axis}), t}, slot, 0);
          }};
}

Operator read_operator(Reader& in) {
  constexpr int kUsual = static_cast<int>(Operator::kReshape) + 1;
  const std::int64_t code = in.below(256);
  if (code / kUsual != 3) return static_cast<Operator>(code % kUsual);
  return code % 4 == 0 ? Operator::kPadStack : Operator::kTake;
}

Step read_step(Reader& in, const Value& x) {
  const std::int64_t rank = std::ssize(x.shape());
  const std::int64_t axis = in.number(-rank, std::max<std::int64_t>(rank - 1, 0));
  const DType dtype = x.dtype();
  switch (read_operator(in)) {
    case Operator::kConcat:
      return {concat({x, flip(x, {axis})}, axis), [=](const Tensor& t) {
                return reference::concat({t, reference::flip(t, {axis})}, axis, dtype);
              }};
    case Operator::kStack:
      return {stack({x, x}, axis),
              [=](const Tensor& t) { return reference::stack({t, t}, axis, dtype); }};
    case Operator::kSlice: {
      Range range = {in.number(-8, 2), in.number(-2, 8), in.number(-3, 3)};
      if (in.below(2) == 0) range = {.step = range.step};
      return {slice(x, {range}, {axis}),
              [=](const Tensor& t) { return reference::slice(t, {range}, {axis}); }};
    }
    case Operator::kDynamicSlice: return read_dynamic_slice(in, x);
    case Operator::kSplit: {
      const Ints points = in.numbers(1, -4, 4);
      return {split_at(x, points, axis).back(),
              [=](const Tensor& t) { return reference::split_at(t, points, axis).back(); }};
    }
    case Operator::kPad: return read_pad(in, x);
    case Operator::kNeg: return {neg(x), reference::neg};
    case Operator::kAbs: return {abs(x), reference::abs};
    case Operator::kAstype: {
      const DType to = in.dtype();
      return {astype(x, to), [=](const Tensor& t) { return reference::astype(t, to); }};
    }
    case Operator::kFlip:
      return {flip(x, {axis}), [=](const Tensor& t) { return reference::flip(t, {axis}); }};
    case Operator::kRoll: {
      const Ints shifts = in.numbers(1, -9, 9);
      return {roll(x, shifts, {axis}),
              [=](const Tensor& t) { return reference::roll(t, shifts, {axis}); }};
    }
    case Operator::kTile: {
      const Ints counts = in.numbers(in.below(3), 1, 3);
      return {tile(x, counts), [=](const Tensor& t) { return reference::tile(t, counts); }};
    }
    case Operator::kRepeat: {
      const std::int64_t count = in.number(0, 4);
      return {repeat(x, count, axis),
              [=](const Tensor& t) { return reference::repeat(t, count, axis); }};
    }
    case Operator::kTranspose: {
      const Ints axes =
          in.rarely() ? in.numbers(rank, -2, 2) : Random(in.below(256)).permutation(rank);
      return {transpose(x, axes), [=](const Tensor& t) { return reference::transpose(t, axes); }};
    }
    case Operator::kBroadcastTo: {
      Ints shape = in.numbers(1, 0, 4);
      for (const std::int64_t extent : x.shape()) {
        shape.push_back(extent == 1 ? in.number(1, 4) : extent);
      }
      return {broadcast_to(x, shape),
              [=](const Tensor& t) { return reference::broadcast_to(t, shape); }};
    }
    case Operator::kPadStack: return read_pad_stack(in, x, axis);
    case Operator::kTake: return read_take(in, x, axis);
    case Operator::kReshape: break;
  }
  Ints shape = in.numbers(in.below(3), 1, 4);
  shape.insert(shape.begin() + in.below(std::ssize(shape) + 1), -1);
  const Value result = reshape(x, shape);
  return {result, [=](const Tensor& t) { return reference::reshape(t, to_ints(result.shape())); }};
}

void require(const std::string& fault, const Plan& plan) {
  if (fault.empty()) return;
  std::fprintf(stderr, "%s\n%s\n", fault.c_str(), plan.describe().c_str());
  std::abort();
}

/// A view that lies in the arena, often at one of its ends. Nothing if the layout is too large.
std::optional<MutableView> place(Reader& in, const Layout& layout, std::byte* arena) {
  const Extent extent = extent_of(layout);
  if (extent.bytes > kArenaBytes) return std::nullopt;
  const std::int64_t room = kArenaBytes - extent.bytes;
  const std::int64_t margin = in.below(2) == 0 ? 0 : std::min(in.below(128), room);
  return MutableView(arena + extent.origin + (in.below(2) == 0 ? margin : room - margin), layout);
}

void run_and_compare(Reader& in, const Plan& plan, const Layout& layout,
                     const std::vector<Step>& steps) {
  static const GuardedBuffer arena(kArenaBytes);
  static const std::vector<std::byte> contents = [] {
    Random random(0);
    return random_tensor(random, DType::kUInt8, {kArenaBytes}).bytes;
  }();
  std::copy(contents.begin(), contents.end(), arena.data());
  const std::optional<MutableView> x = place(in, layout, arena.data());
  const std::optional<MutableView> out = place(in, plan.output_layout(), arena.data());
  if (!x || !out) return;

  Tensor expected = read(*x);
  bool approximate = false;
  for (const Step& step : steps) {
    const DType operand = expected.dtype;
    expected = step.reference(expected);
    // A cast could magnify the last bit of a complex number's abs.
    if (approximate && expected.dtype != operand) return;
    approximate = std::count(expected.slack.begin(), expected.slack.end(), Slack::kOneUlp) > 0;
  }
  const Tensor overwritten = read(*out);
  front_end::run(plan, &x->data, &out->data, front_end::Outputs::kGiven);
  require(difference(expected, read(*out)), plan);
  write(overwritten, *out);
  if (!std::equal(contents.begin(), contents.end(), arena.data())) {
    require("memory outside the output was written", plan);
  }
}

void fuzz(Reader in) {
  const DType dtype = in.dtype();
  const Layout layout = in.layout(dtype, in.numbers(in.below(5), 1, 6));
  const Value x(layout);
  Value result = x;
  bool small = is_small(x);
  std::vector<Step> steps;
  for (std::int64_t i = in.below(kMaxOperators + 1); i > 0 && !in.empty(); --i) {
    try {
      steps.push_back(read_step(in, result));
    } catch (const Error&) {
      continue;
    }
    result = steps.back().result;
    small = small && is_small(result);
  }
  const Plan plan({x}, {result},
                  {.output_layouts = {in.layout(result.dtype(), to_ints(result.shape()))}});
  if (plan.describe().empty()) require("the plan has no description", plan);
  if (!small || plan.workspace_bytes() > kMaxWorkspaceBytes) return;
  try {
    run_and_compare(in, plan, layout, steps);
  } catch (const Error& error) {
    require(error.what(), plan);
  }
}

}  // namespace
}  // namespace restride::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    restride::test::fuzz({data, size});
  } catch (const restride::Error& error) {
    // A refusal is a right answer, but it must name who refuses.
    if (std::string_view(error.what()).find(": ") == std::string_view::npos) std::abort();
  }
  return 0;
}

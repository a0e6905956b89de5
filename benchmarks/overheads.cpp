// What a call costs besides moving the data.

#include <benchmark/benchmark.h>
#include <restride/restride.h>

#include <cstdint>
#include <cstring>
#include <vector>

namespace {

namespace rs = restride;

constexpr rs::DType kFloat = rs::DType::kFloat32;

rs::Value placeholder(const rs::Dims& shape) { return rs::Value(rs::Layout(kFloat, shape)); }

/// Two inputs of 512 bytes, and room to join them.
struct TinyConcat {
  std::vector<float> data = std::vector<float>(512);
  std::vector<rs::View> inputs = {{&data[0], kFloat, {8, 16}}, {&data[128], kFloat, {8, 16}}};
  rs::MutableView out = {&data[256], kFloat, {8, 32}};
};

void run_tiny_concat_plan(benchmark::State& state) {
  const TinyConcat tensors;
  const std::vector<rs::Value> values = {placeholder({8, 16}), placeholder({8, 16})};
  const rs::Plan plan(values, {rs::concat(values, 1)});
  for ([[maybe_unused]] auto iteration : state) plan.run(tensors.inputs, {&tensors.out, 1});
}
BENCHMARK(run_tiny_concat_plan);

void run_tiny_pad_plan(benchmark::State& state) {
  std::vector<float> data(512);
  const rs::View in(&data[0], kFloat, {14, 14});
  const rs::MutableView out(&data[256], kFloat, {16, 16});
  const rs::Value x(in.layout);
  const rs::Plan plan({x}, {rs::pad(x, {{1, 1}})});
  for ([[maybe_unused]] auto iteration : state) plan.run({&in, 1}, {&out, 1});
}
BENCHMARK(run_tiny_pad_plan);

void one_shot_tiny_concat(benchmark::State& state) {
  const TinyConcat tensors;
  for ([[maybe_unused]] auto iteration : state) rs::concat(tensors.inputs, 1, tensors.out);
}
BENCHMARK(one_shot_tiny_concat);

/// Times `make_plan(length)`, from the placeholders on, for lengths that keep changing.
void plan_new_shape(benchmark::State& state, rs::Plan (*make_plan)(std::int64_t length)) {
  std::int64_t count = 0;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(make_plan(16 + count++ % 1000));
  }
}

rs::Plan append_to_cache(std::int64_t length) {
  const rs::Value cache = placeholder({1, 8, length, 64});
  const rs::Value token = placeholder({1, 8, 1, 64});
  return {{cache, token}, {rs::concat({cache, token}, 2)}};
}

rs::Plan crop(std::int64_t length) {
  const rs::Value x = placeholder({3, length, 64});
  return {{x}, {rs::slice(x, {{2, -2}, {4, -4}}, {1, 2})}};
}

rs::Plan pad_image(std::int64_t length) {
  const rs::Value x = placeholder({3, length, 64});
  return {{x}, {rs::pad(x, {{0, 0}, {1, 1}, {1, 1}})}};
}

rs::Plan wrap_grid(std::int64_t length) {
  const rs::Value x = placeholder({length, 32, 32});
  return {{x}, {rs::pad(x, {{1, 1}}, rs::PadMode::kWrap)}};
}

rs::Plan rotate_half(std::int64_t length) {
  const rs::Value x = placeholder({8, length, 64});
  const std::vector<rs::Value> halves = rs::split(x, 2, -1);
  return {{x}, {rs::concat({rs::neg(halves[1]), halves[0]}, -1)}};
}

BENCHMARK_CAPTURE(plan_new_shape, concat, append_to_cache);
BENCHMARK_CAPTURE(plan_new_shape, slice, crop);
BENCHMARK_CAPTURE(plan_new_shape, constant_pad_2d, pad_image);
BENCHMARK_CAPTURE(plan_new_shape, wrap_pad_3d, wrap_grid);
BENCHMARK_CAPTURE(plan_new_shape, rotate_half, rotate_half);

/// `state.range(0)` rows of 16 floats, and room to stack them.
struct ManyRows {
  static constexpr std::int64_t kCells = 16;

  explicit ManyRows(const benchmark::State& state)
      : count(state.range(0)),
        data(2 * count * kCells),
        out(&data[count * kCells], kFloat, {count, kCells}) {
    for (std::int64_t i = 0; i < count; ++i) {
      inputs.emplace_back(&data[i * kCells], kFloat, rs::Dims{kCells});
    }
  }

  rs::Plan plan() const {
    std::vector<rs::Value> values;
    values.reserve(count);
    for (const rs::View& input : inputs) values.emplace_back(input.layout);
    return {values, {rs::stack(values)}};
  }

  void report(benchmark::State& state) const {
    using Counter = benchmark::Counter;
    state.counters["per_input"] =
        Counter(static_cast<double>(count), Counter::kIsIterationInvariantRate | Counter::kInvert);
  }

  std::int64_t count;
  std::vector<float> data;
  std::vector<rs::View> inputs;
  rs::MutableView out;
};

/// The floor for the next two.
void many_inputs_memcpy(benchmark::State& state) {
  const ManyRows rows(state);
  for ([[maybe_unused]] auto iteration : state) {
    std::memcpy(rows.out.data, rows.data.data(), rows.count * ManyRows::kCells * sizeof(float));
    benchmark::ClobberMemory();
  }
  rows.report(state);
}

void many_inputs_run(benchmark::State& state) {
  const ManyRows rows(state);
  const rs::Plan plan = rows.plan();
  for ([[maybe_unused]] auto iteration : state) plan.run(rows.inputs, {&rows.out, 1});
  rows.report(state);
}

void many_inputs_one_shot(benchmark::State& state) {
  const ManyRows rows(state);
  for ([[maybe_unused]] auto iteration : state) rs::stack(rows.inputs, 0, rows.out);
  rows.report(state);
}

void many_inputs_plan(benchmark::State& state) {
  const ManyRows rows(state);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(rows.plan());
  rows.report(state);
}

void input_counts(benchmark::internal::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1000, 100'000)->UseRealTime();
}

BENCHMARK(many_inputs_memcpy)->Apply(input_counts);
BENCHMARK(many_inputs_run)->Apply(input_counts);
BENCHMARK(many_inputs_one_shot)->Apply(input_counts);
BENCHMARK(many_inputs_plan)->Apply(input_counts);

}  // namespace

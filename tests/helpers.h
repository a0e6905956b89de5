#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "restride/restride.h"
#include "support/case.h"

namespace restride::test {

inline constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

/// `T` has the size of a cell of `dtype`. Without a shape, the tensor has one axis.
template <class T>
Tensor tensor_of(DType dtype, const std::vector<T>& cells, const Ints& shape = {}) {
  Tensor tensor(dtype, shape.empty() ? Ints{std::ssize(cells)} : shape);
  if (!cells.empty()) std::memcpy(tensor.cell(0), cells.data(), cells.size() * sizeof(T));
  return tensor;
}

template <class T>
std::vector<T> cells_of(const Tensor& tensor) {
  std::vector<T> cells(tensor.bytes.size() / sizeof(T));
  if (!cells.empty()) std::memcpy(cells.data(), tensor.cell(0), tensor.bytes.size());
  return cells;
}

inline Tensor int64s(const Ints& cells, const Ints& shape = {}) {
  return tensor_of(DType::kInt64, cells, shape);
}

/// The int64 cells 0, 1, 2, ...
inline Tensor iota(const Ints& shape) {
  Ints cells(product(shape));
  std::iota(cells.begin(), cells.end(), 0);
  return int64s(cells, shape);
}

/// What `chain`, a function of one Value, gives for `x` in one plan.
template <class Chain>
Tensor evaluate(const Tensor& x, Chain chain) {
  const GuardedTensor input(x);
  const Value placeholder(input.view.layout);
  const Plan plan({placeholder}, {chain(placeholder)});
  const GuardedTensor output(plan.output_layout());
  runner_of(plan)({input.view}, {output.view});
  return read(output.view);
}

/// "kind op: message" of the Error that `action` throws, or "no error".
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    constexpr const char* kKinds[] = {"value ", "type ", "axis ", "memory ", "device ", "index "};
    return kKinds[static_cast<int>(error.kind())] + std::string(error.what());
  }
  return "no error";
}

/// Sets the number of threads for as long as it lives.
class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_num_threads(previous_); }

 private:
  int previous_ = get_num_threads();
};

}  // namespace restride::test

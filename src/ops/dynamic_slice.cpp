#include <algorithm>

#include "core/fail.h"
#include "ops/operand.h"

namespace restride {
namespace {

void check_arguments(const Value& x, const Value& starts, Span<std::int64_t> sizes) {
  constexpr std::string_view kOp = "dynamic_slice";
  const Dims& shape = x.shape();
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (!is_integer(starts.dtype().kind())) {
    fail(ErrorKind::kType, kOp, "starts has dtype ", starts.dtype(), ", but must hold integers");
  }
  if (starts.shape() != Dims{rank}) {
    fail(ErrorKind::kValue, kOp, "starts has shape ", starts.shape(), ", but must have shape (",
         rank, ",), one start per axis");
  }
  const auto fits = [](std::int64_t size, std::int64_t extent) {
    return size >= 0 && size <= extent;
  };
  if (!std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(), fits)) {
    fail(ErrorKind::kValue, kOp, "sizes is ", sizes, ", but must fit inside x's shape ", shape);
  }
}

}  // namespace

Value dynamic_slice(const Value& x, const Value& starts, Span<std::int64_t> sizes) {
  check_arguments(x, starts, sizes);
  const Dims shape(sizes.begin(), sizes.end());
  if (shape == x.shape()) return x;
  return graph::Node::make(x.dtype(), shape, graph::DynamicSlice{}, {x, starts});
}

}  // namespace restride

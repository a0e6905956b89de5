#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

constexpr std::string_view kOp = "pad_stack";

/// The shape that each input is padded to.
Dims slot_shape(Span<Value> inputs, Span<std::int64_t> given) {
  const std::size_t rank = inputs[0].shape().size();
  if (!given.empty() && given.size() != rank) {
    fail(ErrorKind::kValue, kOp, "shape is ", given,
         ", but must have the rank of input 0, which is ", rank);
  }
  Dims slot = given.empty() ? Dims(rank) : Dims(given.begin(), given.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Dims& shape = inputs[i].shape();
    if (shape.size() != rank) {
      fail(ErrorKind::kValue, kOp, "input ", i, " has shape ", shape, ", but its rank must be ",
           rank, " to match input 0");
    }
    if (inputs[i].dtype() != inputs[0].dtype()) {
      fail(ErrorKind::kType, kOp, "input ", i, " has dtype ", inputs[i].dtype(),
           ", but must match input 0's ", inputs[0].dtype());
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (!given.empty() && shape[axis] > slot[axis]) {
        fail(ErrorKind::kValue, kOp, "input ", i, " has shape ", shape,
             ", but must fit inside shape ", given);
      }
      slot[axis] = std::max(slot[axis], shape[axis]);
    }
  }
  return slot;
}

Value padded_at_ends(Value x, const Dims& slot, const map::SourcePtr& constant) {
  for (std::size_t axis = 0; axis < slot.size(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (extent == slot[axis]) continue;
    graph::Rearrange longer = {axis, slot[axis], {}, {{{extent, slot[axis]}, constant}}};
    if (extent > 0) longer.segments.push_back({.from = {0, extent}});
    x = graph::moved(x, std::move(longer));
  }
  return x;
}

}  // namespace

Value pad_stack(Span<Value> inputs, const IntegerList& shape, const Scalar& value) {
  if (inputs.empty())
    fail(ErrorKind::kValue, kOp, "there are 0 inputs, but at least one is needed");
  const DType dtype = inputs[0].dtype();
  const Dims slot = slot_shape(inputs, shape.checked(kOp, "shape"));
  Dims result = slot;
  result.insert(result.begin(), static_cast<std::int64_t>(inputs.size()));
  check_shape(kOp, "the result", result, dtype);
  // Opaque cells take no number, but the default should serve them as it does in a pad.
  const auto* number = std::get_if<std::int64_t>(&value.value());
  const bool is_zeroed = dtype.kind() == DType::kOpaque && number != nullptr && *number == 0;
  const map::SourcePtr constant = map::make_source(
      dtype, is_zeroed ? zero_constant(kOp, dtype) : to_constant(kOp, value, dtype));

  std::vector<Value> operands;
  operands.reserve(inputs.size());
  for (const Value& input : inputs) operands.push_back(padded_at_ends(input, slot, constant));
  return graph::Node::make(dtype, std::move(result), graph::Join{0}, std::move(operands));
}

}  // namespace restride

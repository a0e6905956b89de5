#include "api/direct_join.h"
#include "core/fail.h"
#include "core/layout.h"
#include "ops/one_shot.h"
#include "ops/operand.h"

namespace restride {
namespace {

DType result_dtype(std::string_view op, Span<Value> inputs, std::optional<DType> dtype) {
  const DType result = dtype.value_or(inputs[0].dtype());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const DType own = inputs[i].dtype();
    if (!dtype && own != result) {
      fail(ErrorKind::kType, op, "input ", i, " has dtype ", own, ", but must match input 0's ",
           result, " unless a dtype is given");
    }
    if (!has_cast(own, result)) {
      fail(ErrorKind::kType, op, "input ", i, " has dtype ", own, ", which has no cast to ",
           result);
    }
  }
  return result;
}

/// Input `i` must have the shape of input 0, on all axes but `free_axis`.
void check_match(std::string_view op, Span<Value> inputs, std::size_t i, std::size_t free_axis) {
  const Dims& first = inputs[0].shape();
  const Dims& shape = inputs[i].shape();
  if (shape.size() != first.size()) {
    fail(ErrorKind::kValue, op, "input ", i, " has shape ", shape, ", but its rank must be ",
         first.size(), " to match input 0");
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != free_axis && shape[axis] != first[axis]) {
      fail(ErrorKind::kValue, op, "input ", i, " has shape ", shape, ", but axis ", axis,
           " must be ", first[axis], " to match input 0");
    }
  }
}

Value join(std::string_view op, Span<Value> inputs, std::size_t axis, DType dtype, Dims shape) {
  check_shape(op, "the result", shape, dtype);
  std::vector<Value> operands;
  operands.reserve(inputs.size());
  for (const Value& input : inputs) operands.push_back(ops::cast(op, input, dtype));
  return graph::Node::make(dtype, std::move(shape), graph::Join{axis}, std::move(operands));
}

void check_not_empty(std::string_view op, Span<Value> inputs) {
  if (inputs.empty()) fail(ErrorKind::kValue, op, "there are 0 inputs, but at least one is needed");
}

using front_end::DirectJoin;

/// The shape of one input's place in a padded stack.
Span<std::int64_t> slot_of(const MutableView& out) {
  const Dims& shape = out.layout.shape;
  return shape.empty() ? Span<std::int64_t>() : Span(shape.data() + 1, shape.size() - 1);
}

/// Does a join without a plan if it can, and returns whether it did.
template <class SomeView>
bool join_views_directly(DirectJoin::Kind kind, Span<SomeView> inputs, std::int64_t axis,
                         const MutableView& out, const Scalar& value) {
  const Layout& wanted = out.layout;
  const auto is_plain = [&](const auto& view) {
    return view.layout.dtype == wanted.dtype && view.device == Device{} && !view.layout.odd_start &&
           view.layout.strides.size() == view.layout.shape.size();
  };
  if (!is_plain(out) || out.data == nullptr) return false;
  DirectJoin join(kind, wanted.dtype, inputs.size(), axis);
  for (const SomeView& input : inputs) {
    if (!is_plain(input) ||
        !join.add(input.data, input.layout.shape, input.layout.strides.data(), 1)) {
      return false;
    }
  }
  if (kind == DirectJoin::Kind::kPadStack && !join.pad_to(slot_of(out), value)) return false;
  const std::optional<Layout> result = join.finish();
  if (!result || result->shape != wanted.shape || !is_c_order(wanted) || join.overlaps(out.data)) {
    return false;
  }
  join.run(out.data);
  return true;
}

bool join_directly(DirectJoin::Kind kind, InputViews inputs, std::int64_t axis,
                   const MutableView& out, const Scalar& value = 0) {
  bool is_done = false;
  inputs.visit([&](auto views) { is_done = join_views_directly(kind, views, axis, out, value); });
  return is_done;
}

}  // namespace

Value concat(Span<Value> inputs, std::int64_t axis, std::optional<DType> dtype) {
  check_not_empty("concat", inputs);
  Dims shape = inputs[0].shape();
  if (shape.empty()) {
    fail(ErrorKind::kValue, "concat", "input 0 has shape (), but must have an axis to join on");
  }
  const std::size_t index = ops::check_axis("concat", axis, shape.size());
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    check_match("concat", inputs, i, index);
    shape[index] = size_sum(shape[index], inputs[i].shape()[index]);
  }
  return join("concat", inputs, index, result_dtype("concat", inputs, dtype), std::move(shape));
}

Value stack(Span<Value> inputs, std::int64_t axis, std::optional<DType> dtype) {
  check_not_empty("stack", inputs);
  Dims shape = inputs[0].shape();
  const std::size_t index = ops::check_axis("stack", axis, shape.size() + 1);
  for (std::size_t i = 1; i < inputs.size(); ++i) check_match("stack", inputs, i, shape.size());
  shape.insert(shape.begin() + index, static_cast<std::int64_t>(inputs.size()));
  return join("stack", inputs, index, result_dtype("stack", inputs, dtype), std::move(shape));
}

// The one-shot calls.

void concat(InputViews inputs, std::int64_t axis, const MutableView& out) {
  if (join_directly(DirectJoin::Kind::kConcat, inputs, axis, out)) return;
  const auto describe = [&](Span<Value> values) { return concat(values, axis, out.layout.dtype); };
  ops::one_shot("concat", inputs, out, describe, axis);
}

void stack(InputViews inputs, std::int64_t axis, const MutableView& out) {
  if (join_directly(DirectJoin::Kind::kStack, inputs, axis, out)) return;
  const auto describe = [&](Span<Value> values) { return stack(values, axis, out.layout.dtype); };
  ops::one_shot("stack", inputs, out, describe, axis);
}

void pad_stack(InputViews inputs, const Scalar& value, const MutableView& out) {
  if (join_directly(DirectJoin::Kind::kPadStack, inputs, 0, out, value)) return;
  const auto describe = [&](Span<Value> given) {
    std::vector<Value> values(given.begin(), given.end());
    for (Value& input : values) input = ops::cast("pad_stack", input, out.layout.dtype);
    return pad_stack(values, slot_of(out), value);
  };
  ops::one_shot("pad_stack", inputs, out, describe, value);
}

}  // namespace restride

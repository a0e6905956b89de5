#include "graph/node.h"

#include "core/layout.h"
#include "core/overloaded.h"
#include "core/release.h"

namespace restride {

detail::ValueNode::~ValueNode() {
  for (Value& operand : operands) release(std::move(operand.node_));
}

Value::Value(const Layout& layout)
    : Value((check_layout("Value", "the input", layout), graph::input(layout))) {}

DType Value::dtype() const { return node_->dtype; }

const Dims& Value::shape() const { return node_->shape; }

namespace graph {

const map::SourcePtr& input_of(const Value& value) {
  static const map::SourcePtr none;
  const auto* input = std::get_if<Input>(&Node::of(value).action);
  return input != nullptr ? input->source : none;
}

Value input(const Layout& layout) {
  return Node::make(layout.dtype, layout.shape,
                    Input{map::make_source(layout.dtype, map::Input{layout})});
}

Value mapped(map::Map map) {
  const DType dtype = map.dtype;
  Dims shape = map.shape;
  return Node::make(dtype, std::move(shape), Mapped{std::move(map)});
}

Dims moved_shape(Dims shape, const Move& move) {
  std::visit(
      Overloaded{
          [&](const Rearrange& rearrange) { shape[rearrange.axis] = rearrange.extent; },
          [&](const Thin& thin) { shape[thin.axis] = ceil_div(shape[thin.axis], thin.step); },
          [&](const Permute& permute) {
            const Dims old = shape;
            for (std::size_t i = 0; i < old.size(); ++i) shape[i] = old[permute.order[i]];
          },
          [&](const Reshape& reshape) { shape = reshape.shape; },
          [&](const Unfold& unfold) {
            shape[unfold.axis] = (shape[unfold.axis] - unfold.size) / unfold.step + 1;
            shape.push_back(unfold.size);
          },
      },
      move);
  return shape;
}

Value moved(const Value& operand, Move move) {
  Dims shape = moved_shape(operand.shape(), move);
  return Node::make(operand.dtype(), std::move(shape), std::move(move), {operand});
}

}  // namespace graph
}  // namespace restride

// How the axes of a result lie in memory, given those of the inputs. An order lists them from the
// outermost; none means C order. Axes of one cell and broadcast axes have no say.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "trace.h"

namespace restride::python {
namespace {

using Order = std::vector<std::int64_t>;

const Layout& input_layout(nb::handle input) {
  const Placeholder& placeholder = traced("order", input);
  return placeholder.trace->layouts.at(placeholder.index);
}

/// 0 for an axis that has no say.
std::int64_t step_of(const Layout& layout, std::size_t axis) {
  return layout.shape[axis] > 1 ? std::abs(layout.strides[axis]) : 0;
}

/// The order that all of `inputs` share. The result has one more axis if `new_axis` is given.
std::optional<Order> shared_order(const nb::list& inputs, std::optional<std::size_t> new_axis) {
  static_assert(kMaxRank < 64);
  std::uint64_t inside[kMaxRank + 1] = {};  // Bit b of word a: some input has b inside a.
  std::size_t rank = 0;
  for (const nb::handle input : inputs) {
    const Layout& layout = input_layout(input);
    const auto shifted = [&](std::size_t axis) { return axis + (new_axis && axis >= *new_axis); };
    rank = layout.shape.size() + (new_axis ? 1 : 0);
    for (std::size_t a = 0; a < layout.shape.size(); ++a) {
      for (std::size_t b = 0; b < layout.shape.size(); ++b) {
        if (step_of(layout, b) != 0 && step_of(layout, a) > step_of(layout, b)) {
          inside[shifted(a)] |= std::uint64_t{1} << shifted(b);
        }
      }
    }
  }
  // Each axis in turn goes in front of the first that lies inside it, or else last.
  Order order;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto is_inside = [&](std::int64_t other) { return (inside[axis] >> other & 1) != 0; };
    const auto is_outside = [&](std::int64_t other) { return (inside[other] >> axis & 1) != 0; };
    const auto place = std::find_if(order.begin(), order.end(), is_inside);
    if (std::any_of(place, order.end(), is_outside)) return std::nullopt;
    order.insert(place, static_cast<std::int64_t>(axis));
  }
  if (std::is_sorted(order.begin(), order.end())) return std::nullopt;
  return order;
}

bool lies_in(const Layout& layout, const Order& order) {
  std::int64_t outer = INT64_MAX;
  for (const std::int64_t axis : order) {
    const std::int64_t step = step_of(layout, axis);
    if (step > outer) return false;
    if (step != 0) outer = step;
  }
  return true;
}

/// PyTorch's channels-last order, if all of `inputs` lie in it and not all in C order too.
std::optional<Order> channels_last_order(const nb::list& inputs) {
  const std::size_t rank = inputs.empty() ? 0 : input_layout(inputs[0]).shape.size();
  if (rank != 4 && rank != 5) return std::nullopt;
  Order c_order(rank);
  std::iota(c_order.begin(), c_order.end(), 0);
  Order order = c_order;
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  bool all_in_c_order = true;
  for (const nb::handle input : inputs) {
    const Layout& layout = input_layout(input);
    if (layout.shape == Dims{0}) continue;  // A concat skips these.
    if (layout.shape.size() != rank || !lies_in(layout, order)) return std::nullopt;
    all_in_c_order &= lies_in(layout, c_order);
  }
  if (all_in_c_order) return std::nullopt;
  return order;
}

}  // namespace

void bind_order(nb::module_& module) {
  module.def("shared_order", shared_order, nb::arg("inputs"), nb::arg("new_axis") = nb::none());
  module.def("channels_last_order", channels_last_order);
  module.def("byte_strides",
             [](nb::handle input) { return to_tuple(input_layout(input).strides); });
}

}  // namespace restride::python

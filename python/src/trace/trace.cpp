#include "trace/trace.h"

#include <algorithm>
#include <new>
#include <utility>

#include "arrays/numpy_arrays.h"

namespace restride::python {
namespace {

/// The recipes that serve operands of any shape. Each key holds the address of its call's spelling
/// or operator.
front_end::Cache& shapeless_recipes() {
  static auto& recipes = *new front_end::Cache({.entries = 4096, .bytes = std::size_t{8} << 20});
  return recipes;
}

}  // namespace

Trace::Trace(std::string_view op, const Library& library, Device device,
             std::vector<Operand> operands)
    : op(op), library(library), device(device), operands(std::move(operands)) {
  const std::size_t count = this->operands.size();
  values.reserve(count + 4);
  placements.reserve(count + 4);
  for (const Operand& operand : this->operands) {
    values.push_back(chain.add_input(op, operand.layout, operand.dtype));
    placements.push_back({operand.layout, static_cast<int>(placements.size())});
  }
}

std::vector<nb::object> Trace::start(const std::shared_ptr<Trace>& self) {
  recipe = std::make_shared<Recipe>();
  recipe->operand_count = operands.size();
  std::vector<nb::object> placeholders;
  placeholders.reserve(operands.size());
  for (const Operand& operand : operands) {
    recipe->dtypes.push_back(nb::borrow(operand.dtype));
    recipe->needs_gradient.push_back(operand.needs_gradient);
    placeholders.push_back(make_placeholder(self, placeholders.size()));
  }
  return placeholders;
}

void Trace::finish(nb::handle returned) {
  const bool is_sequence = PyList_CheckExact(returned.ptr()) || PyTuple_CheckExact(returned.ptr());
  if (is_placeholder(returned)) {
    recipe->results.push_back(as_placeholder(op, returned).number);
  } else if (is_sequence && (nb::len(returned) == 0 || is_placeholder(returned[0]))) {
    recipe->pack = nb::borrow(returned.type());
    for (const nb::handle item : returned)
      recipe->results.push_back(as_placeholder(op, item).number);
  } else {
    recipe->answer = nb::borrow(returned);
  }
}

bool Trace::follow_known_recipe(Key& key) {
  for (const Operand& operand : operands) {
    library.append_dtype(operand.dtype, key);
    key.append(std::ssize(operand.layout.shape) << 2 | operand.needs_gradient << 1 |
               operand.is_scalar);
  }
  key.append(std::int64_t{device.index} * 2 + device.kind);
  std::shared_ptr<Recipe> known = key.find<Recipe>(shapeless_recipes());
  was_followed = known && guards_hold(known->guards);
  if (was_followed) follow(std::move(known));
  return was_followed;
}

void Trace::keep_recipe(const Key& key) const {
  // The names of a dtype's fields can change, so such a dtype must not outlast its call here.
  const auto can_change = [](const nb::object& dtype) {
    return is_numpy_dtype(dtype) && has_fields(dtype);
  };
  if (!recipe->reads_layouts &&
      std::none_of(recipe->dtypes.begin(), recipe->dtypes.end(), can_change)) {
    key.insert(shapeless_recipes(), recipe, recipe->held_bytes());
  }
}

void Trace::follow(std::shared_ptr<Recipe> known) {
  recipe = std::move(known);
  for (const Recipe::Step& step : recipe->steps) apply(step);
}

std::size_t Trace::add(Recipe::Step step, nb::handle dtype) {
  const std::size_t first = values.size();
  bool any_gradient = false;
  for (const std::size_t number : step.operands) any_gradient |= recipe->needs_gradient[number];
  if (any_gradient && library.cell_type(dtype) == DType::kFloat8E8M0Fnu) {
    fail(ErrorKind::kType, "astype",
         "dtype is float8_e8m0fnu, which cannot hold a gradient; detach the tensor first");
  }
  apply(step);
  for (std::size_t number = first; number < values.size(); ++number) {
    const bool is_floating = values[number].dtype().kind() >= DType::kFloat16;
    recipe->needs_gradient.push_back(any_gradient && is_floating);
    recipe->dtypes.push_back(nb::borrow(dtype));
  }
  recipe->steps.push_back(std::move(step));
  return first;
}

void Trace::apply(const Recipe::Step& step) {
  std::vector<Value> own;
  own.reserve(step.operands.size());
  for (const std::size_t number : step.operands) own.push_back(values[number]);
  std::vector<Placement> models;
  models.reserve(step.models.size());
  for (const std::size_t number : step.models) models.push_back(placements[number]);

  const std::size_t first = values.size();
  step.build(own, chain, values);
  for (std::size_t number = first; number < values.size(); ++number) {
    const Value& value = values[number];
    placements.push_back(step.place ? step.place(models, value, number - first)
                                    : Placement{Layout(value.dtype(), value.shape())});
  }
}

Placement Trace::placement_of_result(std::size_t result) const {
  const Placement& placement = placements[recipe->results[result]];
  // Nobody else sees the new array that a result may be a view of, so its gaps can go.
  return placement.viewed == Placement::kFresh ? Placement{dense_like(placement.layout)}
                                               : placement;
}

bool is_placeholder(nb::handle object) {
  static const nb::handle type = nb::type<Placeholder>();
  return is_instance(object, type) && nb::inst_ready(object);
}

const Placeholder& as_placeholder(std::string_view op, nb::handle object) {
  if (!is_placeholder(object)) {
    fail(ErrorKind::kType, op,
         "an input has type " + name_of_type(object) + ", but must be an array");
  }
  return *nb::inst_ptr<Placeholder>(object);
}

nb::object make_placeholder(const std::shared_ptr<Trace>& trace, std::size_t number) {
  nb::object object = nb::inst_alloc(trace->library.placeholder_type());
  new (nb::inst_ptr<Placeholder>(object)) Placeholder{trace, number};
  nb::inst_mark_ready(object);
  return object;
}

}  // namespace restride::python

#include "trace/recipe.h"

#include <algorithm>

namespace restride::python {

Value Chain::add_input(std::string_view op, const Layout& layout, nb::handle dtype) {
  input_layouts.push_back(layout);
  input_dtypes.push_back(nb::borrow(dtype));
  return inputs.emplace_back(front_end::placeholder(op, layout));
}

std::vector<Value> Recipe::build(std::vector<Value> operands, Chain& chain) const {
  std::vector<Value> values = std::move(operands);
  values.reserve(dtypes.size());
  std::vector<Value> own;
  for (const Step& step : steps) {
    own.clear();
    for (const std::size_t number : step.operands) own.push_back(values[number]);
    step.build(own, chain, values);
  }
  return values;
}

std::vector<bool> Recipe::operands_read() const {
  std::vector<bool> is_read(dtypes.size());
  for (const Step& step : steps) {
    for (const std::size_t number : step.operands) is_read[number] = true;
  }
  for (const std::size_t number : results) is_read[number] = true;
  is_read.resize(operand_count);
  return is_read;
}

std::size_t Recipe::held_bytes() const {
  // A step's two functions keep their arguments on the heap.
  constexpr std::size_t kBytesPerStep = sizeof(Step) + 256;
  return sizeof(Recipe) + steps.size() * kBytesPerStep + dtypes.size() * 4 * sizeof(void*);
}

bool guards_hold(const std::vector<Recipe::Guard>& guards) {
  return std::all_of(guards.begin(), guards.end(), [](const Recipe::Guard& guard) {
    return checked(PyObject_CallNoArgs(guard.question.ptr())).is(guard.answer);
  });
}

void issue(const std::vector<Recipe::Warning>& warnings, int stack_level) {
  for (const auto& [category, message] : warnings) {
    if (PyErr_WarnEx(category.ptr(), message.c_str(), stack_level) < 0) throw nb::python_error();
  }
}

}  // namespace restride::python

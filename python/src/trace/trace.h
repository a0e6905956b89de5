#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "trace/recipe.h"

namespace restride::python {

/// What a rule may know of an array.
struct Operand {
  nb::handle dtype;
  Layout layout;
  bool needs_gradient = false;
  /// One of NumPy's scalars, and not an array of rank 0.
  bool is_scalar = false;
};

/// A recipe applied to operands of given layouts: every value, and where the library would put it.
class Trace {
 public:
  Trace(std::string_view op, const Library& library, Device device, std::vector<Operand> operands);

  /// Calls a rule, and keeps what it does as the recipe. `call_rule(placeholders)` gets one for
  /// each operand, and returns what the rule does.
  template <class CallRule>
  static void run_rule(const std::shared_ptr<Trace>& trace, CallRule call_rule) {
    trace->finish(call_rule(trace->start(trace)));
  }

  /// Follows the recipe that is known for the call's `key` and for operands of these dtypes and
  /// ranks. If there is none, it runs the rule. Without a key it always does.
  template <class CallRule>
  static void follow_or_run_rule(const std::shared_ptr<Trace>& trace, Key* key,
                                 CallRule call_rule) {
    if (key != nullptr && trace->follow_known_recipe(*key)) return;
    run_rule(trace, call_rule);
    if (key != nullptr) trace->keep_recipe(*key);
  }

  /// Follows a recipe that was made for operands of the same dtypes and ranks.
  void follow(std::shared_ptr<Recipe> known);

  /// For the primitives. Returns the number of the step's first result.
  std::size_t add(Recipe::Step step, nb::handle dtype);

  /// A new array, dense in the order that the library would give it, or a view of an operand.
  Placement placement_of_result(std::size_t result) const;

  std::string_view op;
  const Library& library;
  Device device;
  std::vector<Operand> operands;
  /// That of the `out` of an eager call; else null.
  nb::object out_dtype;

  std::shared_ptr<Recipe> recipe;
  Chain chain;
  std::vector<Value> values;
  std::vector<Placement> placements;

  /// No Python code ran.
  bool was_followed = false;

 private:
  bool follow_known_recipe(Key& key);
  void keep_recipe(const Key& key) const;
  std::vector<nb::object> start(const std::shared_ptr<Trace>& self);
  void finish(nb::handle returned);
  void apply(const Recipe::Step& step);
};

/// Stands in for an array in a rule. Each array library has a Python subclass.
struct Placeholder {
  const Value& value() const { return trace->values[number]; }
  const Placement& placement() const { return trace->placements[number]; }
  const nb::object& dtype() const { return trace->recipe->dtypes[number]; }

  std::shared_ptr<Trace> trace;
  std::size_t number;
};

/// Stands in for a number that is read when the plan runs.
struct NumberPlaceholder {
  std::size_t number;
  /// Its class, such as float or np.int8.
  nb::object kind;
};

bool is_placeholder(nb::handle object);

/// Refuses anything else.
const Placeholder& as_placeholder(std::string_view op, nb::handle object);

nb::object make_placeholder(const std::shared_ptr<Trace>& trace, std::size_t number);

}  // namespace restride::python

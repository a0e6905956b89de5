#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "call.h"

namespace restride::python {

/// The record of one run of Python code on placeholders. It depends on the inputs' shapes and
/// dtypes but not on their strides, so it can be replayed on other layouts.
struct Trace {
  using Build = std::function<std::vector<Value>(Span<Value>)>;

  /// Appends to `values` what `build` makes of the values at `operands`.
  struct Step {
    detail::SmallVector<std::size_t, 2> operands;
    Build build;
  };

  /// An element step that only the array library can do. At run time the value at `source` is
  /// written out, and `convert(source, target)` fills a temporary that joins the inputs.
  struct Conversion {
    std::size_t source;
    std::size_t target;
    nb::object source_dtype;
    nb::object target_dtype;
    nb::object convert;
  };

  /// Issued by every run.
  struct Warning {
    nb::object category;
    std::string message;
  };

  /// Of the inputs of `call`, as if they had these layouts.
  Trace(const Call& call, std::vector<Layout> input_layouts);

  void add(Step step);

  const Library* library;
  Device device;
  std::vector<Layout> layouts;
  std::vector<Value> values;         ///< The inputs come first.
  std::vector<bool> needs_gradient;  ///< For each value.
  std::vector<Step> steps;
  std::vector<Conversion> conversions;
  std::vector<Warning> warnings;
};

/// Stands in for an array. Each array library has a Python subclass with its methods and rules.
struct Placeholder {
  const Value& value() const { return trace->values[index]; }

  std::shared_ptr<Trace> trace;
  std::size_t index;
  nb::object dtype;
};

bool is_placeholder(nb::handle object);

/// `object` must be a placeholder.
inline const Placeholder& as_placeholder(nb::handle object) {
  return *nb::inst_ptr<Placeholder>(object);
}

nb::object make_placeholder(nb::handle type, Placeholder placeholder);

/// Refuses `object` unless it is a placeholder, and of `trace` if that is given.
const Placeholder& traced(std::string_view op, nb::handle object, const Trace* trace = nullptr);

/// A placeholder for each of the inputs of `trace`, which are `arrays`.
std::vector<nb::object> input_placeholders(const std::shared_ptr<Trace>& trace,
                                           const References& arrays);

/// What traced code returned.
struct Results {
  /// `returned` is a placeholder of `trace`, or a list or tuple of them.
  Results(std::string_view op, std::shared_ptr<Trace> trace, nb::handle returned);

  /// The same chain on inputs of other strides. No Python code runs.
  Results replayed(const Call& call, std::vector<Layout> layouts) const;

  std::shared_ptr<Trace> trace;
  std::vector<nb::object> placeholders;
  nb::object pack;  ///< Makes the container from a tuple of arrays. Null for a single array.
};

}  // namespace restride::python

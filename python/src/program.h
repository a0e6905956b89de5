#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "arrays.h"
#include "key.h"
#include "trace.h"

namespace restride::python {

/// One call of an operator or a fused function. It holds its own references to the arrays, because
/// another thread may empty the caller's list while the GIL is released.
struct Call {
  explicit Call(std::string_view op) : op(op) {}

  /// `given` is None, an array or a tuple of arrays.
  void set_out(nb::handle given);

  /// Puts the layouts of the arrays into the key after `mark`, and notes their addresses.
  void read_layouts(Key::Mark mark);

  std::string_view op;
  Key key;
  References inputs;
  References outputs;
  nb::handle out;  ///< Null unless given.
  Pointers input_data;
  Pointers output_data;
};

/// What is cached for a call: its plan, and how to make the result.
struct Program : Key::Entry {
  /// A conversion, after the plan that writes its source. An input needs no such plan.
  struct Stage {
    std::optional<Plan> plan;
    Trace::Conversion conversion;
    Layout target_layout;
  };

  /// `output_layouts` are those of the call's `out`. Without one, the results' axes lie in memory
  /// in `order`, outermost first, or in C order if that has another length.
  static std::shared_ptr<Program> compile(const Call& call, Results results,
                                          std::vector<Layout> output_layouts,
                                          Span<std::int64_t> order = {});

  /// A warning is blamed on the Python frame `stack_level` up.
  nb::object run(Call& call, int stack_level) const;

  std::vector<Stage> stages;
  std::vector<Trace::Warning> warnings;
  std::vector<nb::object> dtypes;
  nb::object pack;
};

}  // namespace restride::python

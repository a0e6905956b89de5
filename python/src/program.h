#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "call.h"
#include "key.h"
#include "trace.h"

namespace restride::python {

/// What is cached for a call: its plan, and how to make the result.
struct Program : Key::Entry {
  /// A conversion, after the plan that writes its source. An input needs no such plan.
  struct Stage {
    std::optional<Plan> plan;
    Trace::Conversion conversion;
    Layout target_layout;
  };

  /// The outputs of `plan` have `dtypes`.
  Program(const Call& call, Plan plan, std::vector<nb::object> dtypes, nb::object pack);

  /// `output_layouts` are those of the call's `out`. Without one, the results' axes lie in memory
  /// in `order`, a list from the outermost, or in C order if that is None or has another length.
  static std::shared_ptr<Program> compile(const Call& call, Results results,
                                          std::vector<Layout> output_layouts, nb::handle order);

  /// A warning is blamed on the Python frame `stack_level` up.
  nb::object run(Call& call, int stack_level) const;

  std::vector<Stage> stages;
  std::vector<Trace::Warning> warnings;
  std::vector<nb::object> dtypes;
  std::vector<nb::object> recipes;
  nb::object pack;      ///< As in Results.
  nb::object gradient;  ///< Null unless the call needs one.
  /// Where the arrays of the last tuple `out` lay, from its first. To show that interleaved ones do
  /// not overlap takes a search for each pair. The GIL guards it.
  mutable Dims offsets_apart;
};

}  // namespace restride::python

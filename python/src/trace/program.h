#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "arrays/call.h"
#include "trace/recipe.h"

namespace restride::python {

/// A chain, compiled for the arrays of a call: its plan, and how to make its results.
struct Program : Key::Entry {
  /// A conversion, after the plan that writes its source. An input needs no such plan.
  struct NumpyPass {
    std::optional<Plan> plan;
    std::size_t input;
    Layout source_layout;
    Layout target_layout;
    Chain::Conversion conversion;
  };

  /// Some outputs, as one node of autograd's graph.
  struct AutogradNode {
    /// The object that make_gradient() made.
    nb::object gradient;
    std::vector<std::size_t> outputs;
    std::vector<std::size_t> wanted_inputs;
    std::vector<std::size_t> saved_inputs;
  };

  /// The outputs of `plan` have `dtypes`.
  Program(const Call& call, Plan plan, std::vector<nb::object> dtypes);

  /// `layouts` are those of the outputs.
  Program(const Call& call, const Chain& chain, std::vector<Layout> layouts);

  /// Writes the call's outputs if it has `out`, and else makes them and adds them to the call.
  void run(Call& call) const;

  std::size_t held_bytes() const;

  Plan plan;
  std::vector<NumpyPass> numpy_passes;
  std::vector<nb::object> dtypes;
  std::vector<nb::object> blueprints;
  std::vector<AutogradNode> autograd_nodes;
  /// Where the arrays of the last tuple `out` lay, from its first. To show that interleaved ones do
  /// not overlap takes a search for each pair. The GIL guards it.
  mutable Dims offsets_apart;
};

/// Checks the chain's outputs against the call's `out`, and casts them to its dtypes. Returns the
/// warnings that those casts give. `is_single`: the result is one array, and not a sequence.
std::vector<Recipe::Warning> fit_to_out(const Call& call, bool is_single, Chain& chain);

void bind_program(nb::module_& module);

}  // namespace restride::python

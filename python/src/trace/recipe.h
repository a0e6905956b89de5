#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arrays/key.h"
#include "arrays/library.h"
#include "trace/placement.h"

// The meaning of a call such as `np.roll(x, 1)` is written in Python, as a *rule* that applies the
// library's primitives to placeholders. A rule is slow, so it runs once. What it did is kept as a
// *recipe*, which can be followed again without Python.

namespace restride::python {

/// An operand of a recipe that holds indices, and the values that those may have.
struct IndexUse {
  std::size_t operand;
  Interval allowed;
};

/// The symbolic values of one plan, as one recipe or several build them up.
struct Chain {
  /// A cell operation that only NumPy can do. At run time `source` is written out, and
  /// `convert(source, target)` fills a temporary, which becomes a further input.
  struct Conversion {
    Value source;
    Value target;
    nb::object source_dtype;
    nb::object target_dtype;
    nb::object convert;
  };

  /// Adds an array that the plan reads.
  Value add_input(std::string_view op, const Layout& layout, nb::handle dtype);

  std::vector<Value> inputs;
  std::vector<Layout> input_layouts;
  std::vector<nb::object> input_dtypes;
  std::vector<Conversion> conversions;
  /// They make sense only in a chain that one recipe has built.
  std::vector<IndexUse> index_uses;
  std::vector<Value> outputs;
  std::vector<nb::object> output_dtypes;
};

struct Recipe : Key::Entry {
  /// A recipe numbers its values: first the operands, then the results of each step.
  using Numbers = detail::SmallVector<std::size_t, 2>;
  /// Appends the step's results to `results`.
  using Build =
      std::function<void(Span<Value> operands, Chain& chain, std::vector<Value>& results)>;
  /// Where the library would put result number `part` of the step.
  using Place =
      std::function<Placement(Span<Placement> models, const Value& result, std::size_t part)>;

  struct Step {
    Numbers operands;
    Build build;
    /// The values whose placements `place` looks at.
    Numbers models = {};
    /// Without it, the results are new arrays in C order.
    Place place = {};
  };

  /// The recipe holds only while `question()` still gives this answer, such as the default dtype.
  struct Guard {
    nb::object question;
    nb::object answer;
  };

  /// A number among the call's arguments that the plan reads as an input of rank 0.
  struct NumberUse {
    /// Which of the call's numbers it is.
    std::size_t number;
    /// It is cast to each of these in turn.
    std::vector<DType> dtypes;
  };

  struct Warning {
    nb::object category;
    std::string message;
  };

  /// All its values, given its operands.
  std::vector<Value> build(std::vector<Value> operands, Chain& chain) const;

  /// Which operands the results are made of. The others only lend a shape or a dtype.
  std::vector<bool> operands_read() const;

  std::size_t held_bytes() const;

  std::size_t operand_count = 0;
  std::vector<Step> steps;
  // For each value.
  std::vector<nb::object> dtypes;
  std::vector<bool> needs_gradient;

  std::vector<std::size_t> results;
  /// Makes the container of the results from a tuple of them. Null for a single result.
  nb::object pack;
  /// What the rule returned instead, if the call only asks about a shape, a dtype or the like.
  nb::object answer;
  /// The operand that the one result is written to, and that the call returns.
  std::optional<std::size_t> written_operand;

  /// In the order in which the steps add them to a chain's inputs.
  std::vector<NumberUse> number_uses;
  std::vector<Guard> guards;
  /// Issued by every call.
  std::vector<Warning> warnings;

  /// The rule looked at a shape or at strides. If not, the recipe serves operands of any.
  bool reads_layouts = false;
  /// The library would refuse the call, or restride cannot tell how it would round.
  bool is_lenient = false;
  /// The library could give other values.
  bool departs = false;
  /// The spelling is a basic move, but not with these arguments.
  bool ends_pure_chain = false;
  /// A result of rank 0 is one of NumPy's scalars.
  bool gives_scalars = false;
  /// NumPy would return a view of the new array, and not the array itself.
  bool gives_view_of_copy = false;
  /// The user asked for a contiguous tensor.
  bool asks_for_c_order = false;
  /// The call writes, and returns None and not its target.
  bool returns_none = false;
  /// The library writes only the cells that a mask selects, where a pass would write them all.
  bool is_masked_write = false;
  /// Its result is cut off from autograd.
  bool detaches = false;
  /// Its gradient needs the values of an operand.
  bool saves_operand = false;
  /// NumPy does part of the work, and may find fault with a value only then.
  bool converts = false;
  /// It calls the loop of a ufunc, which may take as long as many additions.
  bool calls_loop = false;
  /// NumPy would look for floating-point faults.
  bool may_fault = false;
};

bool guards_hold(const std::vector<Recipe::Guard>& guards);

/// A warning is blamed on the Python frame `stack_level` up.
void issue(const std::vector<Recipe::Warning>& warnings, int stack_level);

}  // namespace restride::python

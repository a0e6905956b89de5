#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "record/array_type.h"
#include "record/spelling.h"
#include "trace/program.h"
#include "trace/selection.h"
#include "trace/trace.h"

namespace restride::python {

/// One call, for operands of given types and given other arguments: its recipe and the types of its
/// results. Operations are kept in one table, so a call that was seen before costs a lookup.
struct Operation : Key::Entry {
  struct Result {
    Ref<ArrayType> type;
    /// As in Placement.
    int viewed;
    std::int64_t offset;
    bool is_read_only;
    /// The call returns the viewed operand itself.
    bool is_operand;
  };

  /// The derivative of this operation alone.
  const Program::AutogradNode& autograd_node();

  std::int64_t id = new_id();
  /// Null for an index, which no table spells.
  const Spelling* spelling = nullptr;
  /// Null if the library has to do the call. `objection` is then the class and the message of an
  /// exception that says why.
  std::shared_ptr<Recipe> recipe;
  nb::object objection;

  std::vector<Ref<ArrayType>> operand_types;
  bool grad_is_enabled = false;
  /// Which operands the results are made of.
  std::vector<bool> reads;
  std::vector<IndexUse> index_uses;
  std::vector<Result> results;
  /// Only if a result needs a gradient: the arguments, with NotImplemented for each operand, so
  /// that the library can still be asked to do the call.
  OwnedArguments arguments;

 private:
  std::optional<Program::AutogradNode> autograd_node_;
};

/// A call whose operation is to be found.
struct CallSignature {
  const Spelling& spelling;
  const Arguments& arguments;
  /// Of all but the operands' types, which find_operation() adds.
  Key key = {};
  /// The arrays among the arguments, in their order.
  detail::SmallVector<PyObject*, 8> operands = {};
  detail::SmallVector<ArrayType*, 8> operand_types = {};
  /// Bit i: argument i is a number that is read when the plan runs.
  std::uint32_t number_positions = 0;
  bool grad_is_enabled = false;
};

/// Sets `was_new` if the table did not have it.
std::shared_ptr<Operation> find_operation(CallSignature& call, bool& was_new);

/// `x[index]`.
std::shared_ptr<Operation> find_selection(ArrayType& x, const Selection& selection);

/// What `x` is after `x[index] = cells`, for a box. Its operands are `x` and `cells`.
std::shared_ptr<Operation> find_replacement(ArrayType& x, const Selection& selection);

}  // namespace restride::python

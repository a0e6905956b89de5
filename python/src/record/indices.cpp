#include "record/indices.h"

#include <nanobind/stl/string.h>

#include "record/evaluate.h"
#include "record/hand_over.h"

namespace restride::python {

nb::object object_to_indices(const Operands& operands, const Operation& operation) {
  Recording& recording = operands.recording();
  if (recording.purpose == Recording::Purpose::kPlan) return {};
  for (const auto& [operand, allowed] : operation.index_uses) {
    Node& indices = operands.node(operand);
    evaluate(recording, {&indices}, "to check them as indices");
    const Node& root = *indices.root;
    if (root.type->traits.library->data_of(root.array) != root.data) {
      fail(ErrorKind::kValue, recording.function->name,
           "an array was given other memory during the call");
    }
    if (const auto fault =
            front_end::find_bad_index(root.data + indices.offset, indices.type->layout, allowed)) {
      return nb::make_tuple(nb::handle(PyExc_IndexError), *fault);
    }
  }
  return {};
}

nb::object hand_over_with_note(const Spelling& spelling, const Arguments& arguments,
                               nb::handle objection) {
  try {
    return hand_over(spelling, arguments, objection);
  } catch (const nb::python_error& error) {
    const std::string fault = text_of(item_of(objection, 1));
    if (text_of(error.value()).find(fault) == std::string::npos) {
      error.value().attr("add_note")(spelling.name + ": " + fault);
    }
    throw;
  }
}

}  // namespace restride::python

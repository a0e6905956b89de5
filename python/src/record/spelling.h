#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "arrays/key.h"

namespace restride::python {

/// One way to write a call, such as `np.roll` or the method `flip` of a tensor. Python has a table
/// of them for each library.
struct Spelling {
  /// What the library may do to the arrays that it is handed.
  enum class Effect {
    kReads,
    kWrites,   ///< It may change their cells.
    kExposes,  ///< It may also keep them, or change their shapes.
    /// It may then write any memory that it can reach.
    kEscapes,
  };

  /// For people.
  std::string name;
  /// Does the call on real arrays: a function, or the name of a method of the first argument.
  nb::object function;
  /// The first two arguments trade places before `function` gets them.
  bool is_reflected = false;
  /// Describes the call on placeholders. Null if restride never runs it.
  nb::object rule;
  /// Bit i: an array in argument i is an operand. Elsewhere a small one stands for its numbers.
  std::uint32_t array_positions = 1;
  /// Bit i: a number as argument i is read when the plan runs, so new values make no new plan.
  std::uint32_t number_positions = 0;
  Effect effect = Effect::kWrites;
  /// An array that follows this many positional arguments may be an output.
  std::size_t most_inputs = SIZE_MAX;
  /// Whether a pure chain may use it.
  bool is_basic_move = false;
  /// Each cell of its result depends only on the same cell of each operand.
  bool is_elementwise = false;
  /// Its second argument is an exponent, some values of which decide the method.
  bool is_power = false;
  /// It does arithmetic, so NumPy's settings for floating-point faults are part of its meaning.
  bool computes = false;
  /// For one of NumPy's binary operators, or its ufunc: see with_reused_temporary(). Else null.
  nb::object reuse = {};
};

/// The arguments of a call, borrowed.
struct Arguments {
  Arguments(Span<PyObject*> positional) : positional(positional) {}
  /// As vectorcall passes them.
  Arguments(PyObject* const* items, std::size_t count, PyObject* keyword_names);
  Arguments(nb::handle tuple, nb::handle dict);

  /// Null if there is no such keyword.
  nb::handle keyword(const char* name) const;
  /// keyword(), which also removes it.
  nb::handle take_keyword(const char* name);
  /// A tuple, or null if there are none.
  nb::object keyword_names() const;

  Span<PyObject*> positional;
  detail::SmallVector<PyObject*, 4> names;
  detail::SmallVector<PyObject*, 4> values;
};

/// Arguments that are owned, and can be changed.
struct OwnedArguments {
  nb::object call(nb::handle function) const;
  /// Has the library do the call.
  nb::object call(const Spelling& spelling) const;

  /// The positional ones, then the values of the keywords.
  References items;
  /// Null if there are no keywords.
  nb::object names;
};

/// `object`, with each leaf of its lists, tuples, dicts and slices replaced by `replace(leaf)`. A
/// container in which nothing changes is not copied, unless `copy_all` is set.
template <class Replace>
nb::object with_leaves_replaced(nb::handle object, Replace& replace, bool copy_all, int depth = 0) {
  PyObject* container = object.ptr();
  const bool is_sequence = PyList_Check(container) || PyTuple_Check(container);
  if (depth == kMaxNesting ||
      !(is_sequence || PySlice_Check(container) || PyDict_CheckExact(container))) {
    return replace(object);
  }
  References items;
  bool has_changed = copy_all && (PyList_Check(container) || PyDict_CheckExact(container));
  const auto add = [&](nb::handle item) {
    const nb::object held = nb::borrow(item);
    items.push_back(with_leaves_replaced(held, replace, copy_all, depth + 1));
    has_changed |= !items[items.size() - 1].is(held);
  };
  if (is_sequence) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(container); ++i) {
      add(PySequence_Fast_GET_ITEM(container, i));
    }
    if (!has_changed) return nb::borrow(object);
    return PyList_Check(container) ? nb::list(to_tuple(items)) : tuple_like(object, items);
  }
  if (PySlice_Check(container)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(container);
    for (PyObject* field : {slice->start, slice->stop, slice->step}) add(field);
    if (!has_changed) return nb::borrow(object);
    return checked(PySlice_New(items[0].ptr(), items[1].ptr(), items[2].ptr()));
  }
  nb::object copy = checked(PyDict_Copy(container));
  for (const auto [name, item] : nb::borrow<nb::dict>(copy)) {
    add(item);
    copy[name] = items[items.size() - 1];
  }
  return has_changed ? copy : nb::borrow(object);
}

/// The arguments, with `replace(leaf, position)` for each leaf. Keywords count on from the
/// positional arguments.
template <class Replace>
void replace_leaves(const Arguments& arguments, OwnedArguments& result, Replace replace,
                    bool copy_all = false) {
  std::size_t position = 0;
  auto replace_leaf = [&](nb::handle leaf) -> nb::object { return replace(leaf, position); };
  for (const Span<PyObject*> list : {arguments.positional, Span<PyObject*>(arguments.values)}) {
    for (PyObject* argument : list) {
      result.items.push_back(with_leaves_replaced(argument, replace_leaf, copy_all));
      ++position;
    }
  }
  result.names = arguments.keyword_names();
}

}  // namespace restride::python

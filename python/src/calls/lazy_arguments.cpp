#include "calls/lazy_arguments.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "arrays/call.h"
#include "record/evaluate.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

constexpr std::size_t kFewStandIns = 8;

/// Calls `visit` on each item of a list, or on each key and value of a dict.
template <class Visit>
void for_each_item(PyObject* container, Visit visit) {
  if (PyList_CheckExact(container)) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(container); ++i)
      visit(PyList_GET_ITEM(container, i));
    return;
  }
  PyObject* name = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(container, &position, &name, &item);) {
    visit(name);
    visit(item);
  }
}

}  // namespace

LazyArguments::~LazyArguments() {
  for (Node* node : nodes_) {
    if (--node->references == 0) delete node;
  }
}

bool LazyArguments::make(const Arguments& given, OwnedArguments& lazy) {
  for (PyObject* argument : given.positional) lazy.items.push_back(made_lazy(argument, 0));
  for (PyObject* argument : given.values) lazy.items.push_back(made_lazy(argument, 0));
  lazy.names = given.keyword_names();
  if (std::any_of(nodes_.begin(), nodes_.end(), std::mem_fn(&Node::is_tracked))) {
    recording_.saved_tensor_hooks = saved_tensor_hooks();
  }
  function_mode_pause_.reset();
  return !must_run_as_given_ && !nodes_.empty();
}

nb::handle LazyArguments::stand_in_for(nb::handle original) const {
  for (std::size_t i = 0; i < first_stand_ins_.size(); i += 2) {
    if (original.is(first_stand_ins_[i])) return first_stand_ins_[i + 1];
  }
  if (other_stand_ins_.empty()) return {};
  const auto known = other_stand_ins_.find(original.ptr());
  return known != other_stand_ins_.end() ? known->second : nullptr;
}

void LazyArguments::note_stand_in(nb::handle original, nb::handle stand_in) {
  if (first_stand_ins_.size() == 2 * kFewStandIns) {
    other_stand_ins_.emplace(original.ptr(), stand_in.ptr());
    return;
  }
  first_stand_ins_.push_back(original.ptr());
  first_stand_ins_.push_back(stand_in.ptr());
}

nb::object LazyArguments::made_lazy(nb::handle argument, int depth) {
  PyObject* object = argument.ptr();
  if (must_run_as_given_ || PyLong_CheckExact(object) || PyFloat_CheckExact(object)) {
    return nb::borrow(argument);
  }
  if (Lazy* lazy = lazy_of(argument)) {
    if (lazy->is_settled()) return lazy_array(settled_array(*lazy));
    // A fused function that another one calls is part of that one's recording.
    must_run_as_given_ = true;
  } else if (library_of(argument) != nullptr) {
    return lazy_array(argument);
  } else if (depth < kMaxNesting &&
             (PyTuple_Check(object) || PyList_CheckExact(object) || PyDict_CheckExact(object))) {
    return lazy_container(argument, depth);
  }
  return nb::borrow(argument);
}

nb::object LazyArguments::lazy_array(nb::handle array) {
  if (const nb::handle known = stand_in_for(array)) return nb::borrow(known);
  if (!function_mode_pause_ && is_tensor(array)) {
    function_mode_pause_.emplace();
    must_run_as_given_ = is_traced();
    has_tensors_ = true;
    recording_.began_in_custom_function = autograd_state() == AutogradState::kInsideCustomFunction;
  }
  Ref<Node> node = must_run_as_given_ ? Ref<Node>() : node_in_memory(array);
  if (!node && !must_run_as_given_ && is_tensor(array))
    torch_support("refuse_if_freed")(recording_.function->name, array);
  if (!node) return nb::borrow(array);
  nodes_.push_back(node.get());
  ++node->references;
  nb::object lazy = new_lazy(recording_, std::move(node));
  note_stand_in(array, lazy);
  return lazy;
}

nb::object LazyArguments::lazy_container(nb::handle container, int depth) {
  if (const nb::handle known = stand_in_for(container)) return nb::borrow(known);
  PyObject* object = container.ptr();
  bool has_arrays = false;
  const auto lazy_item = [&](nb::handle item) {
    const nb::object held = nb::borrow(item);
    nb::object lazy = made_lazy(held, depth + 1);
    has_arrays |= !lazy.is(held);
    return lazy;
  };
  nb::object copy;
  if (PyDict_CheckExact(object)) {
    copy = checked(PyDict_Copy(object));
    for (const auto [name, item] : nb::borrow<nb::dict>(copy)) copy[name] = lazy_item(item);
  } else {
    References items;
    // Reading an item may run code that changes the list.
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      const nb::handle item = PySequence_Fast_GET_ITEM(object, i);
      // A list that starts with numbers or text is taken to hold no arrays, however long it is.
      if (i == kMaxNesting && !has_arrays && PyObject_IS_GC(item.ptr()) == 0 &&
          library_of(item) == nullptr) {
        return nb::borrow(container);
      }
      items.push_back(lazy_item(item));
    }
    if (!has_arrays) return nb::borrow(container);
    if (PyTuple_Check(object)) return tuple_like(container, items);
    copy = nb::list(to_tuple(items));
  }
  if (!has_arrays) return nb::borrow(container);
  Container& kept = containers_.emplace_back(Container{nb::borrow(container), copy, {}});
  for_each_item(copy.ptr(), [&](nb::handle item) { kept.items.push_back(nb::borrow(item)); });
  note_stand_in(container, copy);
  return copy;
}

bool LazyArguments::Container::has_changed() const {
  std::size_t count = 0;
  bool is_same = true;
  for_each_item(copy.ptr(), [&](nb::handle item) {
    is_same = is_same && count < items.size() && items[count].is(item);
    ++count;
  });
  return !is_same || count != items.size();
}

bool LazyArguments::changed_a_container() const {
  return std::any_of(containers_.begin(), containers_.end(), std::mem_fn(&Container::has_changed));
}

void LazyArguments::name_containers(EscapeSearch& search) const {
  for (const Container& container : containers_)
    search.add_container(container.copy, container.original);
}

void LazyArguments::write_back(EscapeSearch& search) {
  for (const Container& container : containers_) {
    if (!container.has_changed()) continue;
    PyObject* original = container.original.ptr();
    const nb::object contents = search.made_real(container.copy.attr("copy")());
    if (PyDict_CheckExact(original)) PyDict_Clear(original);
    const int status = PyDict_CheckExact(original)
                           ? PyDict_Update(original, contents.ptr())
                           : PyList_SetSlice(original, 0, PY_SSIZE_T_MAX, contents.ptr());
    if (status < 0) throw nb::python_error();
  }
  // An outer container comes after those inside it, and holds them.
  while (!containers_.empty()) {
    const nb::object copy = std::move(containers_.back().copy);
    containers_.pop_back();
    if (Py_REFCNT(copy.ptr()) == 2) search.drop_container(copy);
  }
}

}  // namespace restride::python

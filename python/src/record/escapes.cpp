#include "record/escapes.h"

#include <structmember.h>

#include <algorithm>
#include <unordered_set>

#include "record/evaluate.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

bool is_deque(nb::handle object) {
  return std::string_view(Py_TYPE(object.ptr())->tp_name) == "collections.deque";
}

}  // namespace

void EscapeSearch::add_container(nb::handle copy, nb::handle original) {
  containers_.try_emplace(copy.ptr(), nb::borrow(copy), nb::borrow(original));
}

void EscapeSearch::drop_container(nb::handle copy) { containers_.erase(copy.ptr()); }

bool EscapeSearch::is_done() const {
  return visits_left_ <= 0 ||
         (!recording_.has_lazies() && recording_.settled.empty() && containers_.empty());
}

nb::object EscapeSearch::made_real(nb::handle object) { return replacement(object, 0, nullptr); }

/// With `deeper`, the lists, dicts and other objects that it meets go there instead of being
/// entered.
nb::object EscapeSearch::replacement(nb::handle object, int depth, References* deeper) {
  --visits_left_;
  PyObject* item = object.ptr();
  if (Lazy* lazy = lazy_of(object)) {
    if (lazy->is_settled()) return settled_array(*lazy);
    if (lazy->storage->recording != &recording_) return nb::borrow(object);
    return real_array(recording_, *lazy->node, "for the result");
  }
  if (PyObject_IS_GC(item) == 0 || depth == kMaxNesting) return nb::borrow(object);
  if (const auto copied = containers_.find(item); copied != containers_.end())
    return copied->second.second;
  if (PyTuple_Check(item)) {
    References items;
    bool has_changed = false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(item); ++i) {
      items.push_back(replacement(item_of(object, i), depth + 1, deeper));
      has_changed |= !items[i].is(item_of(object, i));
    }
    return has_changed ? tuple_like(object, items) : nb::borrow(object);
  }
  if (deeper != nullptr) {
    deeper->push_back(object);
  } else if (std::find(path_.begin(), path_.end(), item) == path_.end()) {
    path_.push_back(item);
    replace_items(object, depth + 1, nullptr);
    path_.pop_back();
  }
  return nb::borrow(object);
}

void EscapeSearch::replace_items(nb::handle container, int depth, References* deeper) {
  PyObject* object = container.ptr();
  const auto replace = [&](nb::handle item, auto set) {
    const nb::object held = nb::borrow(item);
    const nb::object real = replacement(held, depth, deeper);
    if (!real.is(held) && set(real) < 0) throw nb::python_error();
  };
  if (PyList_Check(object)) {
    // What was just appended to a long list is at its end.
    for (Py_ssize_t i = PyList_GET_SIZE(object); i-- > 0 && !is_done();) {
      if (i >= PyList_GET_SIZE(object)) continue;
      replace(PyList_GET_ITEM(object, i),
              [&](nb::handle real) { return PyList_SetItem(object, i, real.inc_ref().ptr()); });
    }
  } else if (PyDict_Check(object)) {
    PyObject* name = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t position = 0; !is_done() && PyDict_Next(object, &position, &name, &item);) {
      replace(item, [&](nb::handle real) { return PyDict_SetItem(object, name, real.ptr()); });
    }
  } else if (is_deque(container)) {
    for (Py_ssize_t i = PySequence_Size(object); i-- > 0 && !is_done();) {
      if (i >= PySequence_Size(object)) continue;
      replace(checked(PySequence_GetItem(object, i)),
              [&](nb::handle real) { return PySequence_SetItem(object, i, real.ptr()); });
    }
  } else if (PyCell_Check(object) && PyCell_GET(object) != nullptr) {
    replace(PyCell_GET(object), [&](nb::handle real) { return PyCell_Set(object, real.ptr()); });
  }
  if (deeper == nullptr || PyType_Check(object) || PyModule_Check(object) ||
      PyFunction_Check(object) || is_done() ||
      (!PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) &&
       Py_TYPE(object)->tp_dictoffset == 0)) {
    return;
  }
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(object, nullptr));
  if (attributes.is_valid()) {
    replace_items(attributes, depth, deeper);
  } else {
    PyErr_Clear();
  }
  for (PyTypeObject* type = Py_TYPE(object); type != nullptr; type = type->tp_base) {
    if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) break;
    for (const PyMemberDef* slot = type->tp_members; slot != nullptr && slot->name != nullptr;
         ++slot) {
      if (slot->type != T_OBJECT_EX) continue;
      auto* place = reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + slot->offset);
      if (*place == nullptr) continue;
      replace(*place, [&](nb::handle real) {
        Py_SETREF(*place, real.inc_ref().ptr());
        return 0;
      });
    }
  }
}

void EscapeSearch::search(const References& objects) {
  // Enough for the attributes of a large model.
  constexpr std::int64_t kMaxVisits = 20'000;
  visits_left_ = kMaxVisits;
  References queue;
  for (std::size_t i = 0; i < objects.size() && !is_done(); ++i) replacement(objects[i], 0, &queue);
  std::unordered_set<PyObject*> seen;
  for (std::size_t i = 0; i < queue.size() && !is_done(); ++i) {
    if (seen.insert(queue[i].ptr()).second) replace_items(queue[i], 0, &queue);
  }
  visits_left_ = INT64_MAX;
  // A copy that is still out there at least holds real arrays.
  for (const auto& [address, pair] : containers_) replace_items(pair.first, 0, nullptr);
}

}  // namespace restride::python

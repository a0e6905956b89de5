#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "common.h"

namespace restride::python {

/// All that the result of a call depends on, but for the contents of its arrays. Plain values
/// become words. An object leaves its address or hash, and is checked against the entry that those
/// find.
class Key {
 public:
  /// A cached entry's record of one of the objects in its key.
  struct Witness {
    enum Kind : std::uint8_t { kSame, kWeaklySame, kEqual };

    Kind kind;
    nb::object object;
  };

  struct Entry {
    std::vector<Witness> witnesses;
  };

  struct Mark {
    std::size_t words;
    std::size_t objects;
  };

  void append(std::int64_t word) { words_.push_back(word); }
  void append_address(const void* address) { append(reinterpret_cast<std::intptr_t>(address)); }
  void append_bytes(const void* data, std::size_t size);

  /// The cache does not keep `object` alive, if it can be referred to weakly.
  void append_by_identity(nb::handle object);
  void append_by_equality(nb::handle object);

  /// Appends None, a number, a string, a type or the like by its type and bits, so that 1 is not
  /// True and 0.0 is not -0.0. False if `object` is not that simple.
  bool append_atom(nb::handle object);

  /// Appends an atom, or containers of them. False if the value cannot be keyed, because it may
  /// change without becoming another object.
  bool append_value(std::string_view op, nb::handle value, int depth = 0);

  /// Appends a list, tuple, dict or slice, calling `append_item` on what it holds. False if
  /// `object` is none of these.
  template <class AppendItem>
  bool append_container(nb::handle object, AppendItem append_item);

  Mark mark() const { return {words_.size(), objects_.size()}; }
  void rewind(Mark mark);

  /// Null if there is none. `Derived` is the type of all entries of `cache`.
  template <class Derived>
  std::shared_ptr<Derived> find(front_end::Cache& cache) const {
    const std::shared_ptr<void>* found = cache.find(words_);
    if (found == nullptr) return nullptr;
    auto entry = std::static_pointer_cast<Derived>(*found);
    return objects_.empty() || matches(entry->witnesses) ? std::move(entry) : nullptr;
  }

  /// `bytes` is the memory that the entry keeps alive.
  template <class Derived>
  void insert(front_end::Cache& cache, const std::shared_ptr<Derived>& entry,
              std::size_t bytes) const {
    entry->witnesses = witnesses();
    cache.insert(words_, entry, bytes);
  }

 private:
  std::vector<Witness> witnesses() const;
  bool matches(const std::vector<Witness>& witnesses) const;

  front_end::CacheKey words_;
  References objects_;
  detail::SmallVector<Witness::Kind, 8> kinds_;
};

/// Arguments nested deeper than this are refused, which also catches a list that holds itself.
inline constexpr int kMaxNesting = 32;

template <class AppendItem>
bool Key::append_container(nb::handle object, AppendItem append_item) {
  PyObject* container = object.ptr();
  // `append_item` may run Python code that changes the container: hold each item, recheck the size.
  if (PyTuple_Check(container) || PyList_Check(container)) {
    append_by_identity(object.type());
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(container); ++i) {
      append_item(nb::borrow(PySequence_Fast_GET_ITEM(container, i)));
    }
  } else if (PyDict_CheckExact(container)) {
    append_address(&PyDict_Type);
    PyObject* name = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(container, &position, &name, &item);) {
      const nb::object held = nb::borrow(item);
      append_item(nb::borrow(name));
      append_item(held);
    }
  } else if (PySlice_Check(container)) {
    append_address(&PySlice_Type);
    const auto* slice = reinterpret_cast<PySliceObject*>(container);
    for (PyObject* item : {slice->start, slice->stop, slice->step}) append_item(nb::handle(item));
  } else {
    return false;
  }
  append(0);  // Every item starts with an address, so this ends the list.
  return true;
}

}  // namespace restride::python

#include "arrays/key.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"

namespace restride::python {
namespace {

// The first words of the objects that are not plain values. No type lives at these addresses.
constexpr std::int64_t kByIdentity = 1;
constexpr std::int64_t kByEquality = 2;

}  // namespace

void Key::append_bytes(const void* data, std::size_t size) {
  const auto* bytes = static_cast<const char*>(data);
  append(static_cast<std::int64_t>(size));
  for (; size >= sizeof(std::int64_t); size -= sizeof(std::int64_t)) {
    std::int64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    append(word);
    bytes += sizeof word;
  }
  std::int64_t tail = 0;
  for (std::size_t i = 0; i < size; ++i) tail = tail << 8 | static_cast<unsigned char>(bytes[i]);
  append(tail);
}

void Key::append_by_identity(nb::handle object) {
  append(kByIdentity);
  append_address(object.ptr());
  const bool immortal =
      PyType_Check(object.ptr()) &&
      !PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object.ptr()), Py_TPFLAGS_HEAPTYPE);
  if (immortal) return;
  objects_.push_back(object);
  kinds_.push_back(Witness::kSame);
}

void Key::append_by_equality(nb::handle object) {
  const Py_hash_t hash = PyObject_Hash(object.ptr());
  if (hash == -1) throw nb::python_error();
  append(kByEquality);
  append_address(Py_TYPE(object.ptr()));
  append(hash);
  objects_.push_back(object);
  kinds_.push_back(Witness::kEqual);
}

bool Key::append_atom(nb::handle object) {
  PyObject* atom = object.ptr();
  const PyTypeObject* type = Py_TYPE(atom);
  if (type == &PyLong_Type) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(atom, &overflow);
    if (overflow != 0) {
      append_by_equality(object);
    } else {
      append_address(type);
      append(value);
    }
  } else if (atom == Py_None || atom == Py_Ellipsis || type == &PyBool_Type ||
             is_tensor_dtype(object)) {
    append_address(atom);
  } else if (type == &PyUnicode_Type) {
    append_address(type);
    append(PyUnicode_KIND(atom));
    append_bytes(PyUnicode_DATA(atom), PyUnicode_GET_LENGTH(atom) * PyUnicode_KIND(atom));
  } else if (type == &PyFloat_Type) {
    append_address(type);
    append(std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(atom)));
  } else if (type == &PyComplex_Type) {
    const Py_complex value = PyComplex_AsCComplex(atom);
    append_address(type);
    append_bytes(&value, sizeof value);
  } else if (type == &PyBytes_Type || type == &PyRange_Type || is_tensor_option(object)) {
    append_by_equality(object);
  } else if (PyType_Check(atom)) {
    append_by_identity(object);
  } else {
    return !PyTuple_Check(atom) && !PyList_Check(atom) && append_numpy_constant(object, *this);
  }
  return true;
}

bool Key::append_value(std::string_view op, nb::handle value, int depth) {
  if (append_atom(value)) return true;
  if (depth == kMaxNesting) fail(ErrorKind::kValue, op, "an argument is nested too deeply");
  bool keyed = true;
  const auto append_item = [&](nb::handle item) { keyed &= append_value(op, item, depth + 1); };
  return append_container(value, append_item) && keyed;
}

void Key::rewind(Mark mark) {
  words_.resize(mark.words);
  kinds_.resize(mark.objects);
  objects_.truncate(mark.objects);
}

std::vector<Key::Witness> Key::witnesses() const {
  std::vector<Witness> witnesses;
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    PyObject* object = objects_[i].ptr();
    if (kinds_[i] == Witness::kSame && PyType_SUPPORTS_WEAKREFS(Py_TYPE(object))) {
      witnesses.push_back({Witness::kWeaklySame, checked(PyWeakref_NewRef(object, nullptr))});
    } else {
      witnesses.push_back({kinds_[i], nb::borrow(object)});
    }
  }
  return witnesses;
}

bool Key::matches(const std::vector<Witness>& witnesses) const {
  for (std::size_t i = 0; i < witnesses.size(); ++i) {
    const auto& [kind, object] = witnesses[i];
    // Another object may since have been given the address of a dead one.
    if (kind == Witness::kWeaklySame &&
        !checked(PyObject_CallNoArgs(object.ptr())).is(objects_[i])) {
      return false;
    }
    if (kind == Witness::kEqual && !object.is(objects_[i]) && !object.equal(objects_[i])) {
      return false;
    }
  }
  return true;
}

}  // namespace restride::python

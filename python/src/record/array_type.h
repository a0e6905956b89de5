#pragma once

#include <cstdint>
#include <vector>

#include "arrays/library.h"
#include "record/ref.h"

namespace restride::python {

/// All that is known of an array but its cells and its address. Equal types are one object, so an
/// operation is looked up by a word for each operand.
struct ArrayType : Counted {
  struct Traits {
    const Library* library;
    Device device;
    nb::handle dtype;
    bool requires_grad = false;
    /// One of NumPy's scalars.
    bool is_scalar = false;
  };

  static Ref<ArrayType> of(const Traits& traits, const Layout& layout);

  /// Null if the array is past restride's limits.
  static Ref<ArrayType> of(const Library& library, const ArrayFacts& facts);

  ~ArrayType();

  bool is_tensor() const;

  /// Never given to another type, so a cache's key can hold it without keeping the type alive.
  std::int64_t id = 0;
  Traits traits;
  nb::object dtype;
  Layout layout;
  /// As a dense array.
  std::int64_t bytes = 0;
  Interval footprint;
  /// With the very strides that Layout's constructor gives.
  bool is_in_c_order = false;
  /// What `.shape` gives. It is made when it is first asked for.
  nb::object shape;
  /// Lazy tensors of this type that are not in use. Making one takes longer than a small operation.
  std::vector<nb::object> spare_tensors;
  std::vector<std::int64_t> key;
};

/// A number that no type or operation has had.
std::int64_t new_id();

}  // namespace restride::python

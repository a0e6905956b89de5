#pragma once

#include <string_view>

#include "common.h"
#include "key.h"

// All that the extension knows of NumPy and PyTorch. The other files hold arrays and dtypes as
// opaque objects.

namespace restride::python {

struct Call;

using Pointers = detail::SmallVector<void*, 8>;

class Library {
 public:
  struct NewArray {
    nb::object array;
    void* data;
  };

  /// What to call one of its arrays in an error.
  virtual const char* noun() const = 0;

  /// The subclass of Placeholder that stands in for its arrays.
  virtual nb::handle placeholder_type() const = 0;

  /// Adds one of its arrays to the call, or refuses it.
  virtual void add_input(nb::handle array, Call& call) const = 0;
  virtual void add_output(nb::handle array, Call& call) const = 0;

  /// Appends the arrays' dtypes and layouts to the call's key, and their addresses to `pointers`.
  virtual void read(const References& arrays, Call& call, Pointers& pointers) const = 0;

  virtual nb::object dtype_of(nb::handle array) const = 0;
  virtual Layout layout_of(std::string_view op, nb::handle array) const = 0;
  virtual void append_dtype(nb::handle dtype, Key& key) const = 0;

  /// Opaque for the dtypes that are only moved.
  virtual DType cell_type(nb::handle dtype) const = 0;

  /// What new_array() needs, to be made once for many calls. `layout` is dense, in any order.
  virtual nb::object recipe(nb::handle dtype, const Layout& layout, Device device) const = 0;

  /// An uninitialised array.
  virtual NewArray new_array(std::string_view op, nb::handle recipe,
                             const Layout& layout) const = 0;

  /// Called before the cells of a given `out` change.
  virtual void will_write(const References& /*outputs*/) const {}

 protected:
  ~Library() = default;
};

inline void check_rank(std::string_view op, std::size_t rank) {
  if (rank <= kMaxRank) return;
  fail(ErrorKind::kValue, op,
       "an array has rank " + std::to_string(rank) + ", but the limit is " +
           std::to_string(kMaxRank));
}

inline std::size_t dense_bytes(const Layout& layout) {
  std::size_t bytes = layout.dtype.size();
  for (const std::int64_t extent : layout.shape) bytes *= extent;
  return bytes;
}

[[noreturn]] inline void fail_to_allocate(std::string_view op, const Layout& layout) {
  fail(ErrorKind::kMemory, op,
       "cannot allocate " + std::to_string(dense_bytes(layout)) + " bytes for a result of shape " +
           text_of(to_tuple(layout.shape)));
}

}  // namespace restride::python

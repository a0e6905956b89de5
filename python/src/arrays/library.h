#pragma once

#include <bit>
#include <string_view>

#include "arrays/key.h"
#include "common.h"

// All that the extension knows of NumPy and PyTorch. The other files hold arrays and dtypes as
// opaque objects.

namespace restride::python {

struct Call;

using Pointers = detail::SmallVector<void*, 8>;

/// What an array is at one moment. The pointers are valid only until other code runs.
struct ArrayFacts {
  PyObject* dtype;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* strides;
  /// Turns the strides into bytes.
  std::int64_t stride_unit;
  char* data;
  Device device;
  bool requires_grad;
};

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

  /// Returns false unless the object is a plain array whose cells restride can read as they lie.
  virtual bool inspect(nb::handle array, ArrayFacts& facts) const = 0;

  /// inspect() for an array that a call has accepted, which may leave out `requires_grad`.
  virtual bool locate(nb::handle array, ArrayFacts& facts) const { return inspect(array, facts); }

  /// Where the first cell is now. Null if the array has lost its memory.
  virtual char* data_of(nb::handle array) const = 0;

  /// A number that tells arrays apart by their dtypes and, roughly, their sizes.
  virtual std::uint64_t size_class_of(nb::handle array) const = 0;

  virtual bool is_writable(nb::handle array) const = 0;

  /// Whether nothing but the caller's one reference reaches the array's memory, as far as the
  /// library can tell.
  virtual bool is_unshared(nb::handle array) const = 0;

  virtual nb::object copy_of(nb::handle array) const = 0;

  /// What new_array() needs, to be made once for many calls. `layout` is dense, in any order.
  virtual nb::object blueprint(nb::handle dtype, const Layout& layout, Device device) const = 0;

  /// An uninitialised array.
  virtual NewArray new_array(std::string_view op, nb::handle blueprint,
                             const Layout& layout) const = 0;

  /// Called before the cells of a given `out` change.
  virtual void will_write(std::string_view /*op*/, const References& /*outputs*/) const {}

 protected:
  ~Library() = default;

  static std::uint64_t size_class(std::uint64_t cells, std::uint64_t dtype_code) {
    return dtype_code << 8 | std::bit_width(cells) / 2;
  }
};

inline void check_rank(std::string_view op, std::size_t rank) {
  if (rank <= kMaxRank) return;
  fail(ErrorKind::kValue, op,
       "an array has rank " + std::to_string(rank) + ", but the limit is " +
           std::to_string(kMaxRank));
}

inline Dims strides_in_cells(const Layout& layout) {
  Dims strides = layout.strides;
  for (std::int64_t& stride : strides) stride /= layout.dtype.size();
  return strides;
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

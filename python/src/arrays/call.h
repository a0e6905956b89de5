#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "arrays/numpy_arrays.h"
#include "arrays/tensors.h"

namespace restride::python {

/// Null if `object` is no array.
inline const Library* library_of(nb::handle object) {
  if (is_numpy_array(object)) return &numpy_library();
  return is_tensor(object) ? &tensor_library() : nullptr;
}

/// The arrays of one run of a plan. It holds its own references to the arrays, because
/// another thread may empty the caller's list while the GIL is released.
struct Call {
  explicit Call(std::string_view op) : op(op) {}

  /// `own` is library_of(object). What is no array goes through np.asarray.
  void add_input(nb::handle object, const Library* own);

  /// `given` is None, an array or a tuple of arrays. The inputs come first. NumPy arrays may be
  /// written to tensors on the CPU.
  void set_out(nb::handle given);

  /// Puts the layouts of the arrays into the key after `mark`, and notes their addresses.
  void read_layouts(Key::Mark mark);

  /// read_layouts() for just the outputs, when the inputs are known by other means.
  void read_outputs();

  std::vector<Layout> layouts_of(const References& arrays) const;

  std::string_view op;
  const Library* library = &numpy_library();
  Device device;
  Key key;
  References inputs;
  References outputs;
  nb::handle out;  ///< Null unless given.
  Pointers input_data;
  Pointers output_data;
  /// The inputs whose gradients are needed.
  detail::SmallVector<std::size_t, 4> wanted;
  /// Whether one of PyTorch's tracers or transforms may be active.
  bool is_watched = false;
  std::optional<FunctionModePause> function_mode_pause;
};

}  // namespace restride::python

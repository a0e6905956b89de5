#include "arrays/call.h"

#include <nanobind/stl/string.h>

#include <string>

namespace restride::python {

void Call::add_input(nb::handle object, const Library* own) {
  if (own == nullptr) {
    const nb::object held = nb::borrow(object);
    return add_input(to_numpy_array(held), &numpy_library());
  }
  if (inputs.empty()) library = own;
  if (own != library) {
    fail(ErrorKind::kType, op,
         "input " + std::to_string(inputs.size()) + " is " + own->noun() + ", but must be " +
             library->noun() + " to match input 0");
  }
  library->add_input(object, *this);
}

void Call::set_out(nb::handle given) {
  if (given.is_none()) return;
  out = given;
  const auto add = [&](nb::handle array) {
    if (library == &numpy_library() && is_tensor(array)) {
      return library->add_output(torch_support("as_numpy_out")(std::string(op), array), *this);
    }
    if (library_of(array) != library) {
      fail(ErrorKind::kType, op,
           "out has type " + name_of_type(array) + ", but must be " + library->noun());
    }
    library->add_output(array, *this);
  };
  if (!PyTuple_Check(out.ptr())) return add(out);
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(out.ptr()); ++i) add(item_of(out, i));
}

void Call::read_layouts(Key::Mark mark) {
  key.rewind(mark);
  input_data.clear();
  output_data.clear();
  library->read(inputs, *this, input_data);
  if (!wanted.empty()) {
    key.append(2);
    key.append_bytes(wanted.data(), wanted.size() * sizeof(std::size_t));
  } else if (out) {
    read_outputs();
  }
}

void Call::read_outputs() {
  key.append(PyTuple_Check(out.ptr()));
  library->read(outputs, *this, output_data);
}

std::vector<Layout> Call::layouts_of(const References& arrays) const {
  std::vector<Layout> layouts;
  layouts.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    layouts.push_back(library->layout_of(op, arrays[i]));
  }
  return layouts;
}

}  // namespace restride::python

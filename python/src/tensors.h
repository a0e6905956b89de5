#pragma once

#include <cstddef>

#include "library.h"

// PyTorch, which the extension neither links nor imports. The first tensor that it meets loads
// restride._torch.

namespace restride::python {

const Library& tensor_library();

bool is_tensor(nb::handle object);
bool is_tensor_dtype(nb::handle object);

/// The functions below need a tensor to have been seen.
bool is_grad_enabled();

/// Has autograd record that `outputs`, a tuple, derive from `inputs`. Returns the tuple to use.
nb::object record_for_autograd(nb::handle gradient, nb::handle outputs, const References& inputs);

/// PyTorch's current stream on a GPU, and memory from its allocator, which follows that stream.
class TensorDeviceContext final : public front_end::DeviceContext {
 public:
  TensorDeviceContext(std::string_view op, Device device) : op_(op), device_(device) {}

  void* stream() override;
  void* allocate(std::size_t bytes) override;

 private:
  std::string_view op_;
  Device device_;
  References blocks_;
};

/// While one lives, torch.compile leaves this thread's Python code alone. It would otherwise try to
/// compile the code that runs on placeholders.
class CompilerPause {
 public:
  CompilerPause();
  CompilerPause(const CompilerPause&) = delete;
  CompilerPause& operator=(const CompilerPause&) = delete;
  ~CompilerPause();

 private:
  nb::object previous_;
};

}  // namespace restride::python

#pragma once

#include <cstddef>

#include "arrays/library.h"

// PyTorch, which the extension neither links nor imports. The first tensor that it meets loads
// restride._torch.support.

namespace restride::python {

const Library& tensor_library();

bool is_tensor(nb::handle object);
bool is_tensor_dtype(nb::handle object);

/// A device or a memory format.
bool is_tensor_option(nb::handle object);

/// Lets go of the memory that is kept for large tensor results.
void empty_tensor_cache();

/// The functions below need a tensor to have been seen.
bool is_grad_enabled();

enum class AutogradState {
  kUsual,
  kInference,
  /// The `forward` of a custom autograd function is running.
  kInsideCustomFunction,
};

AutogradState autograd_state();
inline bool is_inference_mode() { return autograd_state() == AutogradState::kInference; }

/// Whether a tracer, a transform or forward-mode differentiation is active. Those see only
/// PyTorch's own operators.
bool is_traced();

/// Whether forward-mode differentiation has begun, so that a tensor may carry a tangent.
bool is_dual_level_open();

/// The hooks on saved tensors that are in force, as they are inside a checkpoint. None if there are
/// none, or if restride has not met a tensor yet.
nb::object saved_tensor_hooks();

/// A function of restride._torch.support.
nb::object torch_support(const char* name);

/// While one lives, a torch function mode such as a default device does not see this thread's
/// calls. Each question about a tensor would otherwise run the mode's Python code.
class FunctionModePause {
 public:
  FunctionModePause();
  FunctionModePause(const FunctionModePause&) = delete;
  FunctionModePause& operator=(const FunctionModePause&) = delete;
  ~FunctionModePause();

 private:
  nb::object context_;
};

/// While one lives, a transform such as `vmap` that was started inside a fused function does not
/// see this thread's calls. It would wrap the tensors that stand for lazy ones.
class TransformPause {
 public:
  TransformPause();
  TransformPause(const TransformPause&) = delete;
  TransformPause& operator=(const TransformPause&) = delete;
  ~TransformPause();

 private:
  nb::object context_;
};

/// While one lives, autocast is off for a device.
class AutocastPause {
 public:
  explicit AutocastPause(Device device);
  AutocastPause(const AutocastPause&) = delete;
  AutocastPause& operator=(const AutocastPause&) = delete;
  ~AutocastPause();

 private:
  nb::object context_;
};

/// While one lives, autograd's modes are as they were when some work was recorded.
class AutogradModes {
 public:
  AutogradModes(bool grad_is_enabled, bool is_inference);
  AutogradModes(const AutogradModes&) = delete;
  AutogradModes& operator=(const AutogradModes&) = delete;
  ~AutogradModes();

 private:
  nb::object context_;
};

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
/// compile the code that runs on placeholders and on lazy tensors.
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
